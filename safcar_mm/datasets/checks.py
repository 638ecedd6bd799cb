"""Checks of clips, boxes and videos against each other.

Each check raises ValueError. Training runs them on a sample and stops at the
first fault; `safcar_mm.datasets.inspection` runs them on everything.
"""

import math
import warnings
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from safcar_mm.datasets.alignment import (
    Pairing,
    check_alignment,
    check_pixel_units,
    check_reach,
    sample_boxes,
    spare_frames,
)
from safcar_mm.datasets.clip_list import SPLITS, UNSET, ClipList
from safcar_mm.tracks import TrackStore
from safcar_mm.video import Video, VideoFinder, open_video

_VIDEOS_SAMPLED = 8
_BOX_SETS_SAMPLED = 64
_IDS_SAMPLED = 8000


def check_before_training(
    clips: ClipList,
    store: TrackStore | None,
    finder: VideoFinder | None,
    *,
    split: str | None,
) -> None:
    """Refuse data that would make the results wrong, at little cost.

    Args:
        clips: The whole list, all splits.
        store: The boxes, if the model reads them.
        finder: The videos, if the model reads them.
        split: The split about to be used; None for every row.
    """
    check_sides(clips)
    if split == 'train':
        try:
            check_classes_trained(clips)
        except ValueError as error:
            # Such a class lowers the score and does not falsify it.
            warnings.warn(str(error), stacklevel=2)
    clips = clips.select(split)
    codes = np.flatnonzero(np.bincount(clips.videos.codes))

    def sample(count: int) -> dict[str, int]:
        spread = codes[:: math.ceil(len(codes) / count)]
        names = clips.videos.values.take(spread).to_pylist()
        return dict(zip(names, spread, strict=True))

    if store is not None:
        check_listed(list(sample(_IDS_SAMPLED)), clips, store)
        check_corners(store, list(sample(_BOX_SETS_SAMPLED)))
    pairings = [
        check_video(
            name,
            clips.take(np.flatnonzero(clips.videos.codes == code)),
            store,
            open_video(finder.find(name)) if finder else None,
        )
        for name, code in sample(_VIDEOS_SAMPLED).items()
    ]
    if store is not None:
        with about(store):
            check_reach(list(filter(None, pairings)))


def check_sides(clips: ClipList) -> None:
    """Refuse a video that has clips in more than one split."""
    if not clips.splits:
        return
    sides = np.zeros((len(SPLITS), len(clips.videos.values)), bool)
    sides[clips.split_codes, clips.videos.codes] = True
    shared = np.flatnonzero(sides.sum(axis=0) > 1).tolist()
    if shared:
        name = clips.videos.values[shared[0]].as_py()
        splits = ' and '.join(np.array(SPLITS)[sides[:, shared[0]]])
        raise ValueError(
            f'{clips.path}: video {name!r} is on both sides of the split, in '
            f'{splits}{and_more(shared)}; keep the clips of a video together, '
            'as `safcar-mm split` does'
        )


def check_classes_trained(clips: ClipList) -> None:
    """Refuse a class that is evaluated and has no training clip."""
    if 'train' not in clips.splits:
        return

    def labels(rows: NDArray) -> set[str]:
        codes = np.flatnonzero(np.bincount(clips.label_codes[rows]))
        return set().union(*(clips.label_sets[code] for code in codes))

    trained = clips.split_codes == SPLITS.index('train')
    if absent := sorted(labels(~trained) - labels(trained)):
        raise ValueError(
            f'{clips.path}: the class {absent[0]!r}{and_more(absent)} is '
            'absent from training, so it cannot be learned; check its '
            'spelling, or move some of its videos to train'
        )


def check_listed(
    videos: list[str], clips: ClipList, store: TrackStore
) -> None:
    """Refuse listed videos that the store does not hold."""
    if all(name in store for name in videos):
        return
    missing = [name for name in clips.videos.distinct() if name not in store]
    # Ids mostly differ by a folder, an extension or lost leading zeros.
    stem = PurePosixPath(missing[0]).stem.lstrip('0')
    alike = (n for n in store if PurePosixPath(n).stem.lstrip('0') == stem)
    example = next(alike, next(iter(store), None))
    raise ValueError(
        f'{clips.path} lists video {missing[0]!r}{and_more(missing)}, which '
        f'the store {store.path} does not hold (it has ids such as '
        f'{example!r}); spell the ids alike, convert the missing boxes, or '
        'delete the rows'
    )


def check_corners(store: TrackStore, videos: list[str]) -> None:
    """Refuse boxes that, taken together, are not corners in pixels."""
    xyxy = np.concatenate([sample_boxes(store[name]) for name in videos])
    xyxy = xyxy[np.isfinite(xyxy).all(axis=1)]
    if not len(xyxy):
        return
    with about(store):
        check_pixel_units(xyxy)
    inverted = (xyxy[:, 2:] < xyxy[:, :2]).any(axis=1)
    if inverted.mean() > 0.1:
        example = ', '.join(f'{value:g}' for value in xyxy[inverted.argmax()])
        raise ValueError(
            f'{store.path}: {inverted.mean():.0%} of the boxes checked are '
            f'inverted, such as ({example}), so they look like x,y,w,h; give '
            'the corners x1,y1,x2,y2'
        )


def check_video(
    name: str,
    clips: ClipList | None,
    store: TrackStore | None,
    video: Video | None,
) -> Pairing | None:
    """Check one video's clips, boxes and frames, as far as they are given.

    Returns:
        What `check_reach` needs, if there are both boxes and frames.
    """
    size_wh = video.size_wh if video else clips[0].size_wh if clips else None
    if store is not None and size_wh:
        with about(store):
            check_alignment(
                name,
                store[name],
                num_frames=video.num_frames if video else None,
                size_wh=size_wh,
                fps=video.fps if video else None,
            )
    if video is None:
        return None
    used = _frames_used(clips, video.num_frames) if clips else video.num_frames
    if store is None:
        return None
    return Pairing(store[name], used, video.size_wh, video.fps)


def and_more(items: Sized) -> str:
    """What follows the first of these items in a message."""
    return f' (and {len(items) - 1:,} more)' if len(items) > 1 else ''


@contextmanager
def about(store: TrackStore) -> Iterator[None]:
    """Name the store in the errors of checks that only see its boxes."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f'{store.path}: {error}') from None


def _frames_used(clips: ClipList, length: int) -> int:
    starts, ends = clips.spans.T
    late = (starts >= length) | (ends > length + spare_frames(length))
    if late.any():
        raise ValueError(
            f'{clips.path}: the clip {clips[int(late.argmax())].id!r} lies '
            f'past the end of its video, which has {length} frames; give '
            "start and end in frames, at the video's own frame rate"
        )
    return length if UNSET in ends else min(length, int(ends.max()))
