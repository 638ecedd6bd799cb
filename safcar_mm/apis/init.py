"""Writing a config for one's own tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safcar_mm.clips.checks.before_training import check_before_training
from safcar_mm.clips.clip_list import SPLITS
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
# The box encoder's steps erase quick motion in longer clips than this. In
# shorter ones, fine motion gained nothing on validation.
_LONG_FRAMES = 64
# MMAction2's `inference_recognizer` reads the last.
_PIPELINES = (
    *(f'{phase}_dataloader.dataset.pipeline' for phase in SPLITS),
    'test_pipeline',
)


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
        with_video: Whether the model reads pixels.
    """

    classes: tuple[str, ...]
    categories: Sequence[str]
    anonymous: list[str]
    swapped: list[tuple[str, str]]
    unflipped: list[str]
    splits: tuple[str, ...]
    with_video: bool


def write_config(
    out: str | Path,
    *,
    tracks: str | Path,
    clips: str | Path,
    videos: str | Path | None = None,
    boxes_only: bool = False,
    categories: Sequence[str] | None = None,
    size: str | None = None,
    backbone: str | None = None,
    checkpoint: str | Path | None = None,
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
        size: A key of ``SIZES``; ``small`` by default.
        backbone: The image model: ``timm.NAME`` or ``torchvision.NAME``.
            ``timm/NAME`` and a bare name mean timm's.
        checkpoint: Fine-tune this, with its own model and pipelines.
        flip: Whether training may mirror clips.
        check_scale: Refuse boxes that keep to the top left of every frame.
        overwrite: Replace ``out`` if it exists.
    """
    if Path(out).suffix != '.py':
        raise ValueError(f'{out} must end in .py, as MMEngine configs do.')
    store = TrackStore(tracks)
    finder = VideoFinder(videos) if videos else None
    with_video = bool(videos) and not boxes_only
    if backbone and not with_video:
        raise ValueError(
            '--backbone needs video. Give --videos, without --boxes-only.'
        )
    stored = None
    if checkpoint:
        stored = _stored_recipe(checkpoint, with_video, bool(size or backbone))
        with_video = bool(stored.model.get('backbone'))
        flip = _keep_flips(stored.pipelines['train'], flip)
        # A backbone that learned goes on learning, as in the large recipe.
        if (stored.model.get('backbone') or {}).get('frozen') is False:
            size = 'large'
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
    known = {name.casefold() for name in store.category_names}
    for name in categories:
        if name.casefold() not in known:
            raise ValueError(
                f'{tracks} has no category {name!r}. `safcar-mm inspect` '
                'lists those that it has.'
            )
    # Our recipes mirror the boxes alone. A stored one may mirror pixels.
    pixels = with_video and bool(stored)
    observer = ClipObserver(training, store, finder, pixels=pixels)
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
    recipe = SIZES[size or 'small'] if with_video else 'own_boxes'
    settings: dict[str, Any] = dict(
        _base_=Code(f"__import__('safcar_mm').config_path({recipe!r})"),
        classes=list(listed.classes),
        categories=list(categories),
        data=data,
        model=_model(with_video, multi_label, stored and stored.model),
    )
    if backbone:
        settings['model']['backbone'] = dict(name=_full_name(backbone))
    if checkpoint and stored:
        settings.update(
            load_from=str(Path(checkpoint).resolve()),
            fine_tune=True,
            optim_wrapper=dict(paramwise_cfg=dict(lr_mult=stored.lr_mult)),
            train_pipeline=stored.pipelines['train'],
            test_pipeline=stored.pipelines['test'],
        )
    settings.update(_loaders(listed.splits, own_pipelines=bool(stored)))
    if not with_video:
        batches = math.ceil(len(training) / _BOX_BATCH_SIZE)
        epochs = max(_BOX_MIN_EPOCHS, math.ceil(_BOX_STEPS / batches))
        settings['train_cfg'] = dict(max_epochs=epochs)
    if not stored and observer.profile().frames.usual > _LONG_FRAMES:
        settings['model']['si_head']['fine_motion'] = True
        for pipeline in _PIPELINES:
            settings[f'_base_.{pipeline}[1].num_box_frames'] = _LONG_FRAMES
    if not flip and not stored:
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
        [
            (names[i], names[j])
            for i, j in enumerate(mirrors)
            if flip and j and j > i
        ],
        unmirrored,
        listed.splits,
        with_video,
    )


def _stored_recipe(checkpoint: str | Path, videos: bool, sized: bool) -> Any:
    if sized:
        raise ValueError(
            "--from keeps the checkpoint's model. Leave out --size and "
            '--backbone.'
        )
    # Imported here, since nothing else in this command needs PyTorch.
    from safcar_mm.inference.stored_recipe import read_recipe

    stored = read_recipe(checkpoint)
    if stored.model.get('backbone') and not videos:
        raise ValueError(
            f'{checkpoint} reads video. Give --videos, without --boxes-only.'
        )
    return stored


def _keep_flips(pipeline: list[dict], wanted: bool) -> bool:
    """Stop a pipeline's flips unless ``wanted``; say whether any is left."""
    steps = [s for s in pipeline if s['type'] in ('RandomView', 'Flip')]
    for step in () if wanted else steps:
        step['flip_ratio'] = 0
    return any(step.get('flip_ratio') != 0 for step in steps)


def _full_name(backbone: str) -> str:
    if backbone.startswith(('timm.', 'torchvision.')):
        return backbone
    return f'timm.{backbone.removeprefix("timm/")}'


def _model(
    with_video: bool, multi_label: bool, stored: dict | None
) -> dict[str, Any]:
    """What the task sets in the recipe's model, or in a stored one."""
    model: dict = dict(stored, _delete_=True) if stored else dict(si_head={})
    if model.get('si_head') is not None:
        model['si_head']['num_categories'] = Code('len(categories)')
    head = model.setdefault('cls_head' if with_video else 'si_head', {})
    head['num_classes'] = Code('len(classes)')
    if multi_label:
        head.update(multi_class=True, loss_cls=dict(type='BCELossWithLogits'))
    return model


def _loaders(splits: tuple[str, ...], own_pipelines: bool) -> dict[str, Any]:
    def loader(split: str | None) -> dict[str, Any]:
        dataset = {'**': Code('data'), 'split': split}
        if own_pipelines:
            phase = 'train' if split in ('train', None) else 'test'
            dataset['pipeline'] = Code(f'{phase}_pipeline')
        return dict(dataset=dataset)

    only_val = 'val' in splits and 'test' not in splits
    loaders = dict(
        train_dataloader=loader('train' if splits else None),
        test_dataloader=loader('val' if only_val else 'test'),
    )
    if 'val' in splits:
        return dict(loaders, val_dataloader=loader('val'))
    return dict(loaders, val_dataloader=None, val_cfg=None, val_evaluator=None)
