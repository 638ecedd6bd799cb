"""Following the boxes of one class from look to look."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

Array = NDArray[Any]
# Boxes are widened by this share on each side before they are compared,
# because at 12 fps a hand can move by its own width.
_BUFFER_RATIO = 0.3
_LEAST_OVERLAP = 0.1
# How much of a step's surprise goes into a track's velocity.
_VELOCITY_GAIN = 0.3


@dataclass
class Track:
    """Rows of frame, corners and score, and the pixels moved in a frame."""

    rows: list[Array]
    velocity: Array = field(default_factory=lambda: np.zeros(2))

    def expected(self, frame: int) -> Array:
        """Its corners at a later frame, if it keeps its velocity."""
        last = self.rows[-1]
        return last[1:5] + np.tile(self.velocity, 2) * (frame - last[0])

    def extend(self, row: Array) -> None:
        """Add a later box."""
        step = row - self.rows[-1]
        moved = (step[1:3] + step[3:5]) / 2 / step[0]
        # The plain mean of the first steps, and then a running one.
        gain = max(_VELOCITY_GAIN, 1 / len(self.rows))
        self.velocity += gain * (moved - self.velocity)
        self.rows.append(row)


class Tracker:
    """Matches strong boxes first and then weak ones, as ByteTrack does.

    Args:
        score_threshold: The score from which a box is strong. Only such a box
            can start a track.
        patience: The most frames from one box of a track to its next.

    Attributes:
        tracks: Every track so far, oldest first.
    """

    def __init__(self, score_threshold: float, patience: float) -> None:
        self.score_threshold, self.patience = score_threshold, patience
        self.tracks: list[Track] = []
        self._alive: list[Track] = []

    def update(self, frame: int, xyxy: Array, scores: Array) -> None:
        """Take one look's ``(M, 4)`` corners and their scores."""
        self._alive = [
            t for t in self._alive if frame - t.rows[-1][0] <= self.patience
        ]
        rows = np.column_stack([np.full(len(scores), frame), xyxy, scores])
        strong = scores >= self.score_threshold
        waiting, unclaimed = _match(self._alive, rows[strong], frame)
        _match(waiting, rows[~strong], frame)
        born = [Track([row]) for row in unclaimed]
        self.tracks += born
        self._alive += born


def _match(
    tracks: list[Track], rows: Array, frame: int
) -> tuple[list[Track], Array]:
    """Extend the tracks that fit a row; return what is left of both."""
    if not tracks or not len(rows):
        return tracks, rows
    expected = np.array([track.expected(frame) for track in tracks])
    overlap = _widened_iou(expected, rows[:, 1:5])
    overlap[overlap < _LEAST_OVERLAP] = 0
    best = zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
    row_of = {track: row for track, row in best if overlap[track, row]}
    for track, row in row_of.items():
        tracks[track].extend(rows[row])
    waiting = [track for n, track in enumerate(tracks) if n not in row_of]
    return waiting, np.delete(rows, list(row_of.values()), axis=0)


def _widened_iou(first: Array, second: Array) -> Array:
    """``(A, 4)`` and ``(B, 4)`` corners to ``(A, B)`` overlaps."""
    a, b = _widened(first)[:, None], _widened(second)[None]
    low, high = np.maximum(a, b)[..., :2], np.minimum(a, b)[..., 2:]
    shared = (high - low).clip(min=0).prod(-1)
    areas = sum((box[..., 2:] - box[..., :2]).prod(-1) for box in (a, b))
    return shared / (areas - shared)


def _widened(xyxy: Array) -> Array:
    margin = (xyxy[:, 2:] - xyxy[:, :2]) * _BUFFER_RATIO
    return xyxy + np.hstack([-margin, margin])
