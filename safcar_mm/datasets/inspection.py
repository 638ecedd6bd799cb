"""Every check on every video: what ``safcar-mm inspect`` reports."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from safcar_mm.datasets import checks
from safcar_mm.datasets.alignment import Pairing, check_reach
from safcar_mm.datasets.clip_list import UNSET, ClipList
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.video import Video, VideoFinder, open_video

# Checks that judge the videos together need no more than this many.
_JUDGED_TOGETHER = 256


@dataclass
class Problem:
    """One kind of fault.

    Attributes:
        severity: ``error`` or ``warning``.
        message: Describes its first case, with the cure.
        videos: Every video that has it, for faults of single videos.
    """

    severity: str
    message: str
    videos: list[str] = field(default_factory=list)


@dataclass
class Inspection:
    """What the data holds, and its problems by kind."""

    counts: dict[str, Any] = field(default_factory=dict)
    problems: dict[str, Problem] = field(default_factory=dict)

    @property
    def errors(self) -> int:
        return sum(p.severity == 'error' for p in self.problems.values())

    def add(
        self, severity: str, kind: str, message: str, video: str | None = None
    ) -> None:
        problem = self.problems.setdefault(kind, Problem(severity, message))
        if video is not None:
            problem.videos.append(video)

    @contextmanager
    def checking(self, kind: str, video: str | None = None) -> Iterator[None]:
        """Record what a check raises as an error, and carry on."""
        try:
            yield
        except (ValueError, OSError) as error:
            self.add('error', kind, str(error), video)


def inspect_data(
    store: TrackStore,
    clips: ClipList | None = None,
    finder: VideoFinder | None = None,
) -> Inspection:
    """Check a store, and its clips and videos where they are given.

    With clips, only the listed videos are opened. Of each, the first, middle
    and last frames are decoded.
    """
    found = Inspection()
    stored = list(store)
    _inspect_boxes(found, store, stored)
    rows: dict[str, list[int]] = defaultdict(list)
    if clips is not None:
        _inspect_clips(found, clips, store)
        for row, name in enumerate(clips.column('video')):
            rows[name].append(row)
    elif finder is None:
        return found

    pairings: list[Pairing] = []
    for name in tqdm(rows or stored, 'videos', unit='video', disable=None):
        own = clips.take(rows[name]) if clips else None
        video = _decoded(found, finder, name) if finder else None
        if own and name in store:
            _inspect_coverage(found, own, store[name])
        with found.checking('misaligned', name):
            boxes = store if name in store else None
            pairing = checks.check_video(name, own, boxes, video)
            if pairing and len(pairings) < _JUDGED_TOGETHER:
                pairings.append(pairing)
    with found.checking('misaligned-throughout'), checks.about(store):
        check_reach(pairings)
    return found


def _inspect_boxes(
    found: Inspection, store: TrackStore, names: list[str]
) -> None:
    boxes = np.zeros(len(store.category_names), np.int64)
    track_counts = [0]
    for name in tqdm(names, 'boxes', unit='video', disable=None):
        tracks = store[name]
        np.add.at(boxes, tracks.categories, 1)
        track_counts.append(len(tracks.track_names))
        xyxy = tracks.xyxy
        finite = np.isfinite(xyxy).all(axis=1)
        inverted = finite & (xyxy[:, 2:] < xyxy[:, :2]).any(axis=1)
        flat = finite & ~inverted & (xyxy[:, 2:] == xyxy[:, :2]).any(axis=1)
        for severity, kind, faulty, fault in (
            ('error', 'non-finite-boxes', ~finite, 'is not finite'),
            ('error', 'inverted-boxes', inverted, 'is inverted'),
            ('warning', 'empty-boxes', flat, 'has no area'),
        ):
            if faulty.any():
                row = faulty.argmax()
                corners = ', '.join(f'{value:g}' for value in xyxy[row])
                message = (
                    f'{store.path}: video {name!r}, frame '
                    f'{tracks.frames[row]}: the box ({corners}) {fault}; give '
                    'x1 < x2 and y1 < y2, or no row for an absent box'
                )
                found.add(severity, kind, message, name)
    by_category = Counter(
        dict(zip(store.category_names, boxes.tolist(), strict=True))
    )
    found.counts.update(
        videos=len(names),
        boxes=int(boxes.sum()),
        tracks=sum(track_counts),
        most_tracks_in_a_video=max(track_counts),
        boxes_by_category=dict(by_category.most_common()),
    )
    if not boxes.any():
        message = f'{store.path} holds no box; check what it was made from'
        found.add('error', 'no-boxes', message)
        return
    with found.checking('not-pixel-corners'):
        step = math.ceil(len(names) / _JUDGED_TOGETHER)
        checks.check_corners(store, names[::step])


def _inspect_clips(
    found: Inspection, clips: ClipList, store: TrackStore
) -> None:
    by_class = Counter({k: len(v) for k, v in clips.rows_by_class().items()})
    found.counts.update(
        clips=len(clips),
        clips_by_split={s: len(clips.select(s)) for s in clips.splits},
        classes=len(clips.classes),
        clips_by_class=dict(by_class.most_common()),
    )
    with found.checking('both-sides'):
        checks.check_sides(clips)
    with found.checking('class-absent-from-training'):
        checks.check_classes_trained(clips)
    with found.checking('not-in-store'):
        checks.check_listed(clips.videos.distinct(), clips, store)
    spellings: dict[str, str] = {}
    for name in clips.classes:
        twin = spellings.setdefault(' '.join(name.casefold().split()), name)
        if twin != name:
            message = (
                f'{clips.path}: {twin!r} and {name!r} count as two classes; '
                'spell them alike if they are one'
            )
            found.add('warning', 'similar-classes', message)


def _inspect_coverage(
    found: Inspection, clips: ClipList, tracks: BoxTracks
) -> None:
    starts, ends = tracks.frames.searchsorted(clips.spans).T
    ends[clips.spans[:, 1] == UNSET] = len(tracks)
    if (bare := starts == ends).any():
        clip = clips[int(bare.argmax())]
        message = (
            f'{clips.path}: the clip {clip.id!r} has no boxes; check its '
            'start and end, or annotate it'
        )
        found.add('warning', 'clips-without-boxes', message, clip.video)


def _decoded(
    found: Inspection, finder: VideoFinder, name: str
) -> Video | None:
    with found.checking('missing-video', name):
        path = finder.find(name)
        with found.checking('undecodable-video', name):
            video = open_video(path)
            video.read([0, video.num_frames // 2, video.num_frames - 1])
            return video
    return None
