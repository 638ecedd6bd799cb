"""Bad boxes: finding them, and mending or masking them as they are loaded."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from safcar_mm.tracks import BoxTracks

# Annotators and trackers let a box hang over the edge by this share of a side.
_MARGIN = 0.25
# A box that ends within this many pixels of the origin is in fractions.
_NORMALISED = 1.5


class Fault(NamedTuple):
    """A way in which a box can be bad.

    Attributes:
        kind: Its name in the report of ``inspect``.
        state: What such a box is.
        remedy: What loading does with it.
        share: A video with more than this share of such boxes follows
            another convention.
        cure: That convention, and how to leave it.
    """

    kind: str
    state: str
    remedy: str
    share: float
    cure: str


FAULTS = (
    # NaN is how many tools write an absent box, so any share of it may be.
    Fault('non-finite-boxes', 'not finite', 'masked', 1, ''),
    Fault(
        'normalised-boxes',
        'at most 1.5 in every coordinate',
        'masked',
        1 / 2,
        'they look normalised; give them in pixels',
    ),
    Fault(
        'inverted-boxes',
        'inverted',
        'corners swapped',
        1 / 10,
        'they look like x,y,w,h; give the corners x1,y1,x2,y2',
    ),
    Fault(
        'boxes-outside',
        'far outside the frame',
        'cut, or masked if no part is inside',
        1 / 3,
        'the resolution does not match; use the frame size and the videos '
        'that the boxes were drawn on',
    ),
)


def find_faults(xyxy: NDArray, size_wh: ArrayLike) -> NDArray[np.bool_]:
    """``(len(FAULTS), M)``: the first fault of each box, if it has any.

    Args:
        xyxy: ``(M, 4)`` corners.
        size_wh: ``(2,)`` or ``(2, M)``; NaN for a side that is unknown.
    """
    corners = np.ascontiguousarray(xyxy.T)
    size = np.asarray(size_wh, np.float32).reshape(2, -1)
    low = np.minimum(corners[:2], corners[2:])
    high = np.maximum(corners[:2], corners[2:])
    furthest = high.max(0)
    faults = np.array(
        [
            ~np.isfinite(corners).all(0),
            (furthest > 0) & (furthest <= _NORMALISED),
            (corners[2:] < corners[:2]).any(0),
            ((low < -_MARGIN * size) | (high > (1 + _MARGIN) * size)).any(0),
        ]
    )
    if np.count_nonzero(faults):
        for later in range(1, len(faults)):
            faults[later] &= ~faults[:later].any(0)
    return faults


def mend_boxes(
    tracks: BoxTracks, size_wh: tuple[int, int], start: int, end: int
) -> tuple[BoxTracks, NDArray]:
    """Apply each fault's remedy to the frames from ``start`` to ``end``.

    Returns:
        The video's boxes, and how many in that span had each of ``FAULTS``.
    """
    span = tracks.rows_between(start, end)
    faults = find_faults(tracks.xyxy[span], size_wh)
    counts = faults.sum(1)
    if not np.count_nonzero(counts):
        return tracks, counts
    bad = faults.any(0)
    rows = span.start + np.flatnonzero(bad)
    size = np.array(size_wh)
    corners = np.sort(tracks.xyxy[rows].reshape(-1, 2, 2), axis=1)
    inside = ((corners[:, 0] < size) & (corners[:, 1] > 0)).all(1)
    xyxy = tracks.xyxy.copy()
    cut = corners.clip(-_MARGIN * size, (1 + _MARGIN) * size)
    xyxy[rows] = cut.reshape(-1, 4)
    kept = np.ones(len(tracks), bool)
    kept[rows] = inside & ~faults[:2, bad].any(0)
    mended = replace(
        tracks,
        frames=tracks.frames[kept],
        tracks=tracks.tracks[kept],
        categories=tracks.categories[kept],
        xyxy=xyxy[kept],
        scores=tracks.scores[kept],
    )
    return mended, counts


def is_habit(fault: Fault, faulty: ArrayLike, boxes: ArrayLike) -> NDArray:
    """Whether ``faulty`` of a video's ``boxes`` are more than slips."""
    return np.greater(faulty, np.maximum(1, np.multiply(fault.share, boxes)))


def describe_mending(counts: NDArray) -> str:
    """Say what became of this many boxes with each of ``FAULTS``."""
    return ', '.join(
        f'{count:,} {"box is" if count == 1 else "boxes are"} {fault.state} '
        f'({fault.remedy})'
        for fault, count in zip(FAULTS, counts.tolist(), strict=True)
        if count
    )
