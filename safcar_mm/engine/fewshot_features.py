"""What a frozen recognizer's classifiers read, through the feature cache."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from safcar_mm import __version__
from safcar_mm.acceleration.hardware import resolve_precision
from safcar_mm.datasets.feature_cache import Entry, FeatureCache, digest
from safcar_mm.datasets.transforms import collate_clips
from safcar_mm.engine.feature_cache_hook import use_cached_features
from safcar_mm.engine.fewshot import Features
from safcar_mm.models.encoders.box_inputs import has_boxes

# These differ from one list of clips to another, for the same features.
_OF_THE_LIST = ('cache_key', 'clip_id', 'trained_on')
# These stand for files, whose contents count.
_OF_FILES = ('filename', 'find_video', 'track_store')


def cached_features(
    model: Any,
    settings: Mapping,
    dataset: Any,
    loader: Mapping,
    repeats: int = 1,
    seed: int = 0,
) -> Features:
    """The features of each clip, ``repeats`` times over; new ones are stored.

    Args:
        settings: The model's config.
        loader: The config of the dataset and its batches.
        seed: With a clip's own name, it seeds that clip's augmentation.
    """
    layers = list(chain(*model.classifier.layers().values()))
    device = torch.device(model.data_preprocessor.device)
    cache = FeatureCache(
        *(p.detach() for p in model.parameters() if not p.requires_grad),
        *model.buffers(),
        (__version__, settings, resolve_precision(model.precision, device)),
        [loader['dataset'].get(key) for key in ('pipeline', 'categories')],
    )
    keys, seeds = [], []
    for clip in map(dataset.get_data_info, range(len(dataset))):
        name = [clip[key] for key in ('video_id', 'start', 'end')]
        seeds.append(int(digest(seed, name)[:8], 16))
        keys.append(digest(seeds[-1], repeats, *_sources(clip)))
    use_cached_features(model, dataset)

    workers = loader.get('num_workers', 0)
    if device.type == 'cpu':
        # On few cores, workers for one short pass cost more than they save.
        workers = min(workers, torch.get_num_threads() // 4)

    def compute(rows: list[int]) -> Iterator[Entry]:
        batches = DataLoader(
            _SeededRepeats(dataset, seeds, repeats),
            max(1, loader.get('batch_size', 1) // repeats),
            sampler=rows,
            num_workers=min(workers, len(rows) // 8),
            collate_fn=_collate,
        )
        return _extract(model, layers, batches, repeats)

    cache.fill(keys, compute)
    entries = [cache[key] for key in keys]

    def joined(name: Any) -> Tensor:
        return torch.tensor(np.concatenate([e[str(name)] for e in entries]))

    return Features(
        {layer: joined(number) for number, layer in enumerate(layers)},
        joined('labels'),
        joined('has_boxes'),
    )


def _sources(clip: dict) -> Iterator[Any]:
    """All that a pipeline can learn of a clip: span, labels, boxes, video."""
    yield {k: v for k, v in clip.items() if k not in _OF_THE_LIST + _OF_FILES}
    store, video = clip['track_store'], clip.get('filename')
    tracks = None if store is None else store.get(clip['video_id'])
    if tracks is not None:
        yield from vars(tracks).values()
        if 'find_video' in clip and not (clip['size_wh'] or tracks.width):
            video = clip['find_video'](clip['video_id'])
    yield video and Path(video)


@dataclass
class _SeededRepeats(Dataset):
    """A clip's augmented copies, the same whichever clips come with it."""

    dataset: Any
    seeds: list[int]
    repeats: int

    def __getitem__(self, row: int) -> list[dict]:
        random.seed(self.seeds[row])
        np.random.seed(self.seeds[row])
        torch.default_generator.manual_seed(self.seeds[row])
        return self.dataset.__getitems__([row] * self.repeats)


def _collate(clips: list[list[dict]]) -> dict:
    return collate_clips(list(chain(*clips)))


@torch.no_grad()
def _extract(
    model: Any, layers: list[nn.Linear], batches: Iterable[dict], repeats: int
) -> Iterator[Entry]:
    seen: dict[nn.Module, list[Tensor]] = defaultdict(list)

    def keep(layer: nn.Module, arguments: tuple) -> None:
        seen[layer].append(arguments[0])

    for batch in batches:
        data = model.data_preprocessor(batch)
        labels = torch.stack([s.gt_label for s in data['data_samples']])
        present = has_boxes(data['inputs']).view(len(labels), -1)
        with ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(layer.register_forward_pre_hook(keep))
            model.probabilities(data['inputs'], present.shape[1])
        found = dict(labels=labels, has_boxes=present)
        for number, layer in enumerate(layers):
            # TSM classifies each frame, which equals their mean's class.
            rows = torch.cat(seen.pop(layer)).float()
            rows = rows.view(*present.shape, -1, layer.in_features)
            found[str(number)] = rows.mean(2)
        for start in range(0, len(labels), repeats):
            own = slice(start, start + repeats)
            yield {name: x[own].cpu().numpy() for name, x in found.items()}
