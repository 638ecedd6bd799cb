"""Linking each frame's detections into tracks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from safcar_mm.detection.matching import Tracker
from safcar_mm.tracks import BoxTracks

# Below this score a box cannot even continue a track.
_LOWEST_SCORE = 0.1
_SECONDS_TO_FORGET = 1.0
_ASSUMED_FPS = 12.0


@dataclass(frozen=True)
class Detections:
    """One frame's ``(M, 4)`` corners in pixels, scores and class indices."""

    xyxy: NDArray[np.float32]
    scores: NDArray[np.float32]
    labels: NDArray[np.int64]

    def __getitem__(self, rows: NDArray[Any]) -> 'Detections':
        return Detections(
            self.xyxy[rows], self.scores[rows], self.labels[rows]
        )


def link(
    detections: Iterable[tuple[int, Detections]],
    classes: Sequence[str],
    *,
    score_threshold: float = 0.5,
    stride: int = 1,
    **video: Any,
) -> BoxTracks:
    """Track one class at a time.

    Args:
        detections: Each frame that was looked at, by number and in order.
        classes: The name of each class index.
        score_threshold: Every box with this score is kept, and starts a track
            if none claims it. A weaker box can only continue one.
        stride: Frames from one look to the next. A track seen in both gets
            the frames between by interpolation.
        **video: ``width``, ``height``, ``num_frames`` and ``fps``.

    Returns:
        Tracks numbered from 0 by first appearance, and padded with zeros so
        that they sort the same as text.
    """
    patience = stride + _SECONDS_TO_FORGET * (video.get('fps') or _ASSUMED_FPS)
    trackers: dict[int, Tracker] = {}
    for frame, found in detections:
        sized = (found.xyxy[:, 2:] > found.xyxy[:, :2]).all(1)
        sized &= np.isfinite(found.xyxy).all(1)
        usable = found.scores >= min(_LOWEST_SCORE, score_threshold)
        found = found[sized & usable]
        # Sorted, so that the order in which boxes arrive changes nothing.
        found = found[np.lexsort((*found.xyxy.T, -found.scores))]
        for label in set(found.labels.tolist()):
            if label not in trackers:
                trackers[label] = Tracker(score_threshold, patience)
            boxes = found[found.labels == label]
            trackers[label].update(frame, boxes.xyxy, boxes.scores)
    tracks = [
        (label, np.array(list(_filled(track.rows, stride))))
        for label, tracker in trackers.items()
        for track in tracker.tracks
    ]
    tracks.sort(key=lambda track: (track[1][0, 0], -track[1][0, 5], track[0]))
    table = np.concatenate([np.empty((0, 6)), *(rows for _, rows in tracks)])
    digits = len(str(len(tracks) - 1))
    return BoxTracks.from_rows(
        table[:, 0].astype(np.int32),
        [f'{n:0{digits}}' for n, (_, rows) in enumerate(tracks) for _ in rows],
        [classes[label] for label, rows in tracks for _ in rows],
        table[:, 1:5],
        table[:, 5],
        **video,
    )


def _filled(rows: list[NDArray[Any]], stride: int) -> Iterator[NDArray[Any]]:
    yield rows[0]
    for before, after in pairwise(rows):
        gap = int(after[0] - before[0])
        if gap <= stride:
            for step in range(1, gap):
                yield before + (after - before) / gap * step
        yield after
