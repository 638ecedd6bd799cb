"""Every check on every video: what ``safcar-mm inspect`` reports."""

from collections import Counter

import numpy as np
from tqdm import tqdm

from safcar_mm.clips.checks.data_check import DataCheck
from safcar_mm.clips.checks.sides import check_classes_trained, check_sides
from safcar_mm.clips.clip_list import UNSET, ClipList
from safcar_mm.clips.problems import Inspection
from safcar_mm.clips.resolving import in_frames, match_ids
from safcar_mm.tracks import TrackStore
from safcar_mm.video import VideoFinder


def inspect_data(
    store: TrackStore,
    clips: ClipList | None = None,
    finder: VideoFinder | None = None,
) -> Inspection:
    """Check a store, and its clips and videos where they are given.

    With clips, only the listed videos are checked. Of each, the first, middle
    and last frames are decoded.
    """
    found = Inspection()
    _count_boxes(found, store)
    if clips is not None:
        clips = match_ids(clips, store)
        _inspect_clips(found, clips)
        with found.checking('unknown-frame-rate'):
            clips = in_frames(clips, store, finder)
        _inspect_coverage(found, clips, store)
    check = DataCheck(found, store, finder, clips)
    check.open_videos(pixels=True, every=True)
    check.judge(needs_size=False, check_scale=True)
    return found


def _count_boxes(found: Inspection, store: TrackStore) -> None:
    boxes = np.zeros(len(store.category_names), np.int64)
    track_counts = [0]
    for name in tqdm(store, 'boxes', unit='video', disable=None):
        tracks = store[name]
        np.add.at(boxes, tracks.categories, 1)
        track_counts.append(len(tracks.track_names))
        flat = tracks.xyxy[:, 2:] == tracks.xyxy[:, :2]
        if np.count_nonzero(flat):
            message = (
                f'{store.path}: video {name!r} has a box with no area in '
                f'frame {tracks.frames[flat.argmax() // 2]}; give no row for '
                'an absent box'
            )
            found.add('warning', 'empty-boxes', message, [name])
    by_category = Counter(
        dict(zip(store.category_names, boxes.tolist(), strict=True))
    )
    found.counts.update(
        videos=len(store),
        boxes=int(boxes.sum()),
        tracks=sum(track_counts),
        most_tracks_in_a_video=max(track_counts),
        boxes_by_category=dict(by_category.most_common()),
    )
    if not boxes.any():
        message = f'{store.path} holds no box; check what it was made from'
        found.add('error', 'no-boxes', message)


def _inspect_clips(found: Inspection, clips: ClipList) -> None:
    by_class = Counter({k: len(v) for k, v in clips.rows_by_class().items()})
    found.counts.update(
        clips=len(clips),
        clips_by_split={s: len(clips.select(s)) for s in clips.splits},
        classes=len(clips.classes),
        clips_by_class=dict(by_class.most_common()),
    )
    with found.checking('both-sides'):
        check_sides(clips)
    with found.checking('class-absent-from-training'):
        check_classes_trained(clips)


def _inspect_coverage(
    found: Inspection, clips: ClipList, store: TrackStore
) -> None:
    for name, own in clips.rows_by_video().items():
        if (tracks := store.get(name)) is None:
            continue
        spans = clips.spans[own]
        starts, ends = tracks.frames.searchsorted(spans).T
        ends[spans[:, 1] == UNSET] = len(tracks)
        if (bare := starts == ends).any():
            message = (
                f'{clips.path}: the clip {clips[own[bare.argmax()]].id!r} has '
                'no boxes; check its start and end, or annotate it'
            )
            found.add('warning', 'clips-without-boxes', message, [name])
