"""Writing a config for one's own tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill

from safcar_mm.clips.checks.before_training import check_before_training
from safcar_mm.clips.flips import mirrored_classes
from safcar_mm.clips.lists import ClipList, read_clips
from safcar_mm.clips.mirroring import one_sided_classes
from safcar_mm.clips.observing import ClipObserver
from safcar_mm.clips.roles import find_roles
from safcar_mm.files.whole import whole_file
from safcar_mm.tracks import TrackStore
from safcar_mm.video import VideoFinder

# Each size's recipe, and the side of its view and of the resized frame.
SIZES = {
    'small': ('plus_tsm_r18', 112, 128),
    'large': ('plus_tsm_r50', 224, 256),
}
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
    training = listed.select('train' if listed.splits else None)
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
    data = [
        f'ann_file={_path_literal(clips)}',
        f'track_store={_path_literal(tracks)}',
        'classes=classes',
    ]
    if videos:
        data.append(f'data_prefix=dict(video={_path_literal(videos)})')
    observer = ClipObserver(training, store, finder, pixels=with_video)
    unmirrored = one_sided_classes(observer) if flip else []
    data.append(f'unmirrored=[{", ".join(map(_literal, unmirrored))}]')
    if not check_scale:
        data.append('check_scale=False')
    text = _render(
        listed,
        len(training),
        categories,
        data,
        with_video=with_video,
        size=size,
        flip=flip,
    )
    with whole_file(out, overwrite=overwrite) as partial:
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


def _render(
    clips: ClipList,
    num_training_clips: int,
    categories: Sequence[str],
    data: list[str],
    *,
    with_video: bool,
    size: str,
    flip: bool,
) -> str:
    recipe, view, short_side = SIZES[size]
    multi_label = any(len(labels) != 1 for labels in clips.label_sets)
    task = 'num_classes=len(classes)'
    if multi_label:
        task += ", multi_class=True, loss_cls=dict(type='BCELossWithLogits')"
        data = [*data, 'multi_class=True']
    heads = 'si_head=dict(num_categories=len(categories)'
    if with_video:
        heads += f'),\n    cls_head=dict({task})'
        load_frames, schedule = "\n    dict(type='LoadClipFrames'),", ''
    else:
        recipe, load_frames = 'plus_boxes', ''
        heads += f', {task})'
        batches = math.ceil(num_training_clips / _BOX_BATCH_SIZE)
        epochs = max(_BOX_MIN_EPOCHS, math.ceil(_BOX_STEPS / batches))
        schedule = f'train_cfg = dict(max_epochs={epochs})\n'
    arguments = ''.join(f'    {argument},\n' for argument in data)
    return f"""\
# Written by `safcar-mm init`.
_base_ = __import__('safcar_mm').config_path('{recipe}')

classes = {_name_list(clips.classes)}
categories = {_name_list(categories)}
model = dict(
    {heads},
)

train_pipeline = [
    dict(type='OpenClip'),
    dict(type='SampleClip', num_box_frames=32),{load_frames}
    dict(type='LoadBoxTracks', categories=categories),
    dict(type='RandomView', size={view}, flip_ratio={0.5 if flip else 0}),
    dict(type='PackBoxTrackInputs'),
]
test_pipeline = [
    dict(type='OpenClip'),
    dict(type='SampleClip', num_box_frames=32, test_mode=True),{load_frames}
    dict(type='LoadBoxTracks', categories=categories),
    dict(type='FixedViews', size={view}, short_side={short_side}),
    dict(type='PackBoxTrackInputs'),
]

data = dict(
{arguments})
{_loaders(clips.splits)}{schedule}"""


def _loaders(splits: tuple[str, ...]) -> str:
    def dataset(split: str | None, pipeline: str) -> str:
        return f'dataset=dict(data, split={split!r}, pipeline={pipeline})'

    train = dataset('train' if splits else None, 'train_pipeline')
    only_val = 'val' in splits and 'test' not in splits
    test = dataset('val' if only_val else 'test', 'test_pipeline')
    text = (
        f'train_dataloader = dict(\n    {train}\n)\n'
        f'test_dataloader = dict(\n    {test}\n)\n'
    )
    if 'val' in splits:
        text += (
            'val_dataloader = dict(\n'
            '    _base_.test_dataloader,\n'
            '    dataset=dict(_base_.test_dataloader.dataset, **data),\n'
            ')\n'
            "val_dataloader['dataset'].update(split='val', "
            'pipeline=test_pipeline)\n'
            "val_cfg = dict(type='ValLoop')\n"
            "val_evaluator = dict(type='ClipMetric')\n"
        )
    return text


def _name_list(names: Sequence[str]) -> str:
    # Spaces inside a name are masked, so that lines break between names.
    masked = ' '.join(f'{_literal(n)},'.replace(' ', '\0') for n in names)
    lines = fill(
        masked,
        79,
        initial_indent='    ',
        subsequent_indent='    ',
        break_long_words=False,
        break_on_hyphens=False,
    )
    return '[\n' + lines.replace('\0', ' ') + '\n]' if names else '[]'


def _path_literal(path: str | Path) -> str:
    return _literal(str(Path(path).resolve()))


def _literal(text: str) -> str:
    """Python for ``text`` that MMEngine's ``{{ }}`` templates leave alone."""
    return repr(text).replace('{', r'\x7b')
