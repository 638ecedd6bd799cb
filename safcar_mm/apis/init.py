"""Writing a config for one's own tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safcar_mm.clips.checks.before_training import check_before_training
from safcar_mm.clips.flips import mirrored_classes
from safcar_mm.clips.lists import read_clips
from safcar_mm.clips.mirroring import one_sided_classes
from safcar_mm.clips.observing import ClipObserver
from safcar_mm.clips.roles import find_roles
from safcar_mm.files.python_text import Code, assignments
from safcar_mm.files.whole import whole_file
from safcar_mm.tracks import TrackStore
from safcar_mm.video import VideoFinder

# The recipe in configs/_base_ of each size of model with video.
SIZES = {'small': 'own_video', 'large': 'own_video_large'}
# Boxes alone need this many steps on a small data set, and epochs on a large.
_BOX_STEPS = 1500
_BOX_MIN_EPOCHS = 30
_BOX_BATCH_SIZE = 32


@dataclass(frozen=True)
class InitSummary:
    """What :func:`write_config` found in the data.

    Attributes:
        classes: Class names.
        categories: The box categories that the model tells apart.
        anonymous: The others of the training clips, commonest first.
        swapped: Pairs of classes that a flip exchanges.
        unflipped: Classes that differ by side, and are never flipped.
        splits: The splits that have clips.
    """

    classes: tuple[str, ...]
    categories: Sequence[str]
    anonymous: list[str]
    swapped: list[tuple[str, str]]
    unflipped: list[str]
    splits: tuple[str, ...]


def write_config(
    out: str | Path,
    *,
    tracks: str | Path,
    clips: str | Path,
    videos: str | Path | None = None,
    boxes_only: bool = False,
    categories: Sequence[str] | None = None,
    size: str = 'small',
    flip: bool = True,
    check_scale: bool = True,
    overwrite: bool = False,
) -> InitSummary:
    """Check the data and write a config that trains our recipe on it.

    Args:
        out: The config to write.
        tracks: A track store.
        clips: A clip list. With no ``split`` column, every clip trains.
        videos: The folder of videos; without it, boxes alone are used.
        boxes_only: Take only the frame sizes from ``videos``.
        categories: The box categories that the model tells apart; by
            default, those that occur across the classes.
        size: A key of ``SIZES``.
        flip: Whether training may mirror clips.
        check_scale: Refuse boxes that keep to the top left of every frame.
        overwrite: Replace ``out`` if it exists.
    """
    if Path(out).suffix != '.py':
        raise ValueError(f'{out} must end in .py, as MMEngine configs do.')
    store = TrackStore(tracks)
    finder = VideoFinder(videos) if videos else None
    with_video = bool(videos) and not boxes_only
    listed = check_before_training(
        read_clips(clips),
        store,
        finder,
        split=None,
        needs_size=True,
        check_scale=check_scale,
    )
    training = listed.training()
    roles, giveaways = find_roles(training, store)
    if categories is None:
        categories = roles
    stored = {name.casefold() for name in store.category_names}
    for name in categories:
        if name.casefold() not in stored:
            raise ValueError(
                f'{tracks} has no category {name!r}. `safcar-mm inspect` '
                'lists those that it has.'
            )
    observer = ClipObserver(training, store, finder, pixels=with_video)
    unmirrored = one_sided_classes(observer) if flip else []

    data: dict[str, Any] = dict(
        ann_file=str(Path(clips).resolve()),
        track_store=str(Path(tracks).resolve()),
        classes=Code('classes'),
        categories=Code('categories'),
        unmirrored=unmirrored,
    )
    if videos:
        data['data_prefix'] = dict(video=str(Path(videos).resolve()))
    if not check_scale:
        data['check_scale'] = False
    multi_label = any(len(labels) != 1 for labels in listed.label_sets)
    if multi_label:
        data['multi_class'] = True
    recipe = SIZES[size] if with_video else 'own_boxes'
    settings: dict[str, Any] = dict(
        _base_=Code(f"__import__('safcar_mm').config_path({recipe!r})"),
        classes=list(listed.classes),
        categories=list(categories),
        data=data,
        model=_heads(with_video, multi_label),
        **_loaders(listed.splits),
    )
    if not with_video:
        batches = math.ceil(len(training) / _BOX_BATCH_SIZE)
        epochs = max(_BOX_MIN_EPOCHS, math.ceil(_BOX_STEPS / batches))
        settings['train_cfg'] = dict(max_epochs=epochs)
    if not flip:
        # In every recipe, the view comes just before the packing.
        settings['_base_.train_dataloader.dataset.pipeline[-2].flip_ratio'] = 0
    with whole_file(out, overwrite=overwrite) as partial:
        text = f'# Written by `safcar-mm init`.\n{assignments(settings)}'
        partial.write_text(text, encoding='utf-8')

    names, mirrors = listed.classes, mirrored_classes(listed.classes)
    chosen = {name.casefold() for name in categories}
    return InitSummary(
        names,
        categories,
        [name for name in roles + giveaways if name not in chosen],
        [(names[i], names[j]) for i, j in enumerate(mirrors) if j and j > i],
        unmirrored,
        listed.splits,
    )


def _heads(with_video: bool, multi_label: bool) -> dict[str, Any]:
    boxes = dict(num_categories=Code('len(categories)'))
    task: dict[str, Any] = dict(num_classes=Code('len(classes)'))
    if multi_label:
        task.update(multi_class=True, loss_cls=dict(type='BCELossWithLogits'))
    if with_video:
        return dict(si_head=boxes, cls_head=task)
    return dict(si_head=boxes | task)


def _loaders(splits: tuple[str, ...]) -> dict[str, Any]:
    def loader(split: str | None) -> dict[str, Any]:
        return dict(dataset={'**': Code('data'), 'split': split})

    only_val = 'val' in splits and 'test' not in splits
    loaders = dict(
        train_dataloader=loader('train' if splits else None),
        test_dataloader=loader('val' if only_val else 'test'),
    )
    if 'val' in splits:
        return dict(loaders, val_dataloader=loader('val'))
    return dict(loaders, val_dataloader=None, val_cfg=None, val_evaluator=None)
