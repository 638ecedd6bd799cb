"""One pass over the boxes of many videos, which leaves a row for each."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from safcar_mm.tracks import TrackStore
from safcar_mm.tracks.mending import FAULTS, find_faults

# Enough to hide the cost of a NumPy call, and few enough to stay in cache.
_BOXES_AT_ONCE = 2**15

# What is unknown is NaN.
_ROW = np.dtype(
    [
        ('stored', bool),
        # The caller's frame size, or else the store's.
        ('size_wh', float, 2),
        ('stored_size_wh', float, 2),
        ('num_frames', float),
        ('fps', float),
        # One past the last frame that has a box.
        ('boxes_end', float),
        ('tracks', int),
        ('boxes', int),
        ('faults', int, len(FAULTS)),
        # The least and the greatest x and y of the good boxes.
        ('near', float, 2),
        ('far', float, 2),
    ]
)


def survey_boxes(
    store: TrackStore | None,
    names: Sequence[str],
    sizes_wh: NDArray,
    default_size_wh: tuple[int, int] | None = None,
) -> NDArray:
    """Measure the boxes of these videos, whose frame sizes may be NaN."""
    survey = np.zeros(len(names), _ROW)
    for name in ('stored_size_wh', 'num_frames', 'fps', 'boxes_end'):
        survey[name] = np.nan
    survey['size_wh'] = sizes_wh
    if store is None:
        return survey
    rows, facts, corners, held = [], [], [], 0
    for row, name in enumerate(names):
        if (video := store.get(name)) is not None:
            count = len(video.frames)
            rows.append(row)
            corners.append(video.xyxy)
            facts.append(
                (
                    video.width,
                    video.height,
                    video.num_frames,
                    video.fps,
                    video.frames.item(-1) + 1 if count else None,
                    len(video.track_names),
                    count,
                )
            )
            held += count
        if rows and (held >= _BOXES_AT_ONCE or row == len(names) - 1):
            survey[rows] = _measured(
                survey[rows],
                np.array(facts, float),
                np.concatenate(corners),
                default_size_wh,
            )
            rows, facts, corners, held = [], [], [], 0
    return survey


def _measured(
    part: NDArray, facts: NDArray, xyxy: NDArray, default_size_wh: tuple | None
) -> NDArray:
    part['stored'], part['stored_size_wh'] = True, facts[:, :2]
    columns = ('num_frames', 'fps', 'boxes_end', 'tracks', 'boxes')
    for name, values in zip(columns, facts[:, 2:].T, strict=True):
        part[name] = values
    sizes, counts = part['size_wh'], part['boxes']
    np.copyto(sizes, facts[:, :2], where=np.isnan(sizes))
    if default_size_wh:
        sizes[np.isnan(sizes).any(1)] = default_size_wh
    corners = xyxy.T.copy()
    faults = find_faults(corners.T, sizes.T.astype('f4').repeat(counts, 1))
    filled = counts > 0
    starts = (counts.cumsum() - counts)[filled]
    if np.count_nonzero(faults):
        part['faults'][filled] = np.add.reduceat(faults, starts, 1, int).T
        corners[:, faults.any(0)] = np.nan
    part['near'][filled] = np.fmin.reduceat(corners[:2], starts, 1).T
    part['far'][filled] = np.fmax.reduceat(corners[2:], starts, 1).T
    return part
