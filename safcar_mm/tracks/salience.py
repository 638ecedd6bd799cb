"""Which of a clip's tracks matter, when not all can be kept."""

import numpy as np
from numpy.typing import NDArray

from safcar_mm.tracks.continuity import Lanes

# Few enough to average a detector's jitter away.
NUM_PHASES = 8
# Of fewer lanes, half may well be moving.
_ENOUGH_FOR_A_CAMERA = 8
# A lane with less than this share of the liveliest one's motion is still.
_STILL = 0.25


def coarse_paths(found: Lanes) -> NDArray[np.float64]:
    """``(L, NUM_PHASES, 4)``: each lane's mean box in each part of the clip.

    Where a lane has no box, it keeps that of the nearest earlier part, or its
    first.
    """
    first, last = found.bounds()
    lanes = np.arange(len(first)).repeat(last - first + 1)
    times = found.frames - found.frames.min()
    cells = lanes * NUM_PHASES + times * NUM_PHASES // (times.max() + 1)
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    sums = np.add.reduceat(found.values[:, :4], starts, dtype=np.float64)
    means = sums / np.diff(starts, append=len(cells))[:, None]
    wanted = np.arange(len(first) * NUM_PHASES).reshape(-1, NUM_PHASES)
    wanted = np.maximum(wanted, cells[first, None])
    return means[cells[starts].searchsorted(wanted, 'right') - 1]


def closest_gap(paths: NDArray, others: NDArray) -> NDArray:
    """How near ``(..., T, 4)`` paths ever come; negative if they overlap."""
    gaps = np.maximum(
        paths[..., :2] - others[..., 2:], others[..., :2] - paths[..., 2:]
    )
    return gaps.max(-1).min(-1)


def salience(found: Lanes) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """How much each lane matters, and whether it is still.

    Lanes that move matter most, and then those that they come near. Each box
    counts by its score, so where nothing moves the best seen win.
    """
    paths = coarse_paths(found)
    offsets = paths - paths.mean(1, keepdims=True)
    if len(paths) >= _ENOUGH_FOR_A_CAMERA:
        # What most lanes share is the camera's motion.
        offsets -= np.median(offsets, axis=0)
    motion = np.abs(offsets).mean((1, 2))
    motion /= max(motion.max(), 1)
    seen = np.add.reduceat(found.values[:, 4], found.bounds()[0])
    movers = (motion * seen).argsort()[-4:]
    theirs = paths[movers, None]
    sizes = (theirs[..., 2:] - theirs[..., :2]).mean((2, 3)).clip(min=1)
    distance = closest_gap(paths, theirs).clip(min=0) / sizes
    nearness = (motion[movers, None] / (1 + distance)).max(0)
    return seen * (0.01 + motion + nearness / 4), motion < _STILL
