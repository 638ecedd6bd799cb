"""Checks of clips, boxes and videos against each other.

Each check raises ValueError. Training runs them on a sample and stops at the
first fault; `safcar_mm.datasets.inspection` runs them on everything.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

import numpy as np

from safcar_mm.datasets.alignment import (
    Pairing,
    check_alignment,
    check_reach,
    spare_frames,
)
from safcar_mm.datasets.clip_list import SPLITS, UNSET, ClipList
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.video import Video, VideoFinder, open_video

_VIDEOS_SAMPLED = 8
_BOX_SETS_SAMPLED = 64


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
    clips = clips.select(split)
    videos = clips.videos.distinct()
    if store is None:
        return
    check_listed(videos, clips, store)
    with _about(store):
        check_corners(
            {name: store[name] for name in _spread(videos, _BOX_SETS_SAMPLED)}
        )
    pairings = []
    for row in _spread(list(range(len(clips))), _VIDEOS_SAMPLED):
        name = clips.videos.cell(row)
        own = clips.take(
            np.flatnonzero(clips.videos.codes == clips.videos.codes[row])
        )
        video = open_video(finder.find(name)) if finder else None
        with _about(store):
            pairings.append((name, pair(own, store[name], video)))
    with _about(store):
        check_reach(
            [pairing for pairing in dict(pairings).values() if pairing]
        )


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


def check_listed(
    videos: list[str], clips: ClipList, store: TrackStore
) -> None:
    """Refuse listed videos that the store does not hold."""
    missing = [name for name in videos if name not in store]
    if not missing:
        return
    stem = PurePosixPath(missing[0]).stem.lstrip('0')
    alike = (n for n in store if PurePosixPath(n).stem.lstrip('0') == stem)
    example = next(alike, next(iter(store), None))
    raise ValueError(
        f'{clips.path} lists video {missing[0]!r}{and_more(missing)}, which '
        f'the store {store.path} does not hold (it has ids such as '
        f'{example!r}); spell the ids alike, convert the missing boxes, or '
        'delete the rows'
    )


def check_corners(videos: dict[str, BoxTracks]) -> None:
    """Refuse boxes that, taken together, are not corners in pixels."""
    boxes = [
        tracks.xyxy[:: 1 + len(tracks) // 256] for tracks in videos.values()
    ]
    xyxy = np.concatenate(boxes)
    xyxy = xyxy[np.isfinite(xyxy).all(axis=1)]
    if not len(xyxy):
        return
    if 0 < xyxy.max() <= 1.5:
        raise ValueError(
            f'no box coordinate is above {xyxy.max():.2f}, so they look '
            'normalised; give them in pixels'
        )
    inverted = (xyxy[:, 2:] < xyxy[:, :2]).any(axis=1)
    if inverted.mean() > 0.1:
        example = ', '.join(f'{value:g}' for value in xyxy[inverted.argmax()])
        raise ValueError(
            f'{inverted.mean():.0%} of the boxes checked are inverted, such '
            f'as ({example}), so they look like x,y,w,h; give the corners '
            'x1,y1,x2,y2'
        )


def check_spans(clips: ClipList, num_frames: int) -> None:
    """Refuse clips, all of one video, that lie past its end."""
    starts, ends = clips.spans.T
    late = (starts >= num_frames) | (
        ends > num_frames + spare_frames(num_frames)
    )
    if late.any():
        raise ValueError(
            f'{clips.path}: the clip {clips[int(late.argmax())].id!r} lies '
            f'past the end of its video, which has {num_frames} frames; give '
            "start and end in frames, at the video's own frame rate"
        )


def pair(
    clips: ClipList, tracks: BoxTracks, video: Video | None
) -> Pairing | None:
    """Check one video's clips and boxes, against the video if there is one.

    Returns:
        What `check_reach` needs; None without a video.
    """
    name, size_wh = clips[0].video, clips[0].size_wh
    if video is None:
        if size_wh:
            check_alignment(name, tracks, num_frames=None, size_wh=size_wh)
        return None
    length, size_wh = video.num_frames, video.size_wh
    check_alignment(
        name, tracks, num_frames=length, size_wh=size_wh, fps=video.fps
    )
    check_spans(clips, length)
    ends = clips.spans[:, 1]
    used = length if UNSET in ends else min(length, int(ends.max()))
    return Pairing(tracks, used, size_wh, video.fps)


def and_more(items: list) -> str:
    """Follows the first of these items in a message."""
    return f' (and {len(items) - 1:,} more)' if len(items) > 1 else ''


def _spread(items: list, count: int) -> list:
    """At most ``count`` items, evenly spaced."""
    return items[:: -(-len(items) // count)]


@contextmanager
def _about(store: TrackStore) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f'{store.path}: {error}') from None
