"""What the config of a data loader names, read without building it."""

from pathlib import Path
from typing import Any

from safcar_mm.clips.clip_list import ClipList
from safcar_mm.clips.lists import read_clips


def dataset_of(loader: Any) -> Any:
    """Its ``BoxTrackDataset`` settings, inside any wrappers, or None."""
    while isinstance(loader, dict) and 'dataset' in loader:
        loader = loader['dataset']
    ours = isinstance(loader, dict) and loader.get('type') == 'BoxTrackDataset'
    return loader if ours else None


def listed_clips(dataset: dict) -> ClipList:
    """The clips of all splits in the table of those settings."""
    root, classes = dataset.get('data_root') or '', dataset.get('classes')
    if isinstance(classes, str):
        classes = Path(root, classes)
    return read_clips(Path(root, dataset['ann_file']), classes)
