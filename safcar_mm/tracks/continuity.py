"""From boxes as they were annotated to one unbroken lane an object.

Annotators give two hands one id, and label every tenth frame. Trackers lose
an object and find it again under a new id. A model must see none of that.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from safcar_mm.tracks import BoxTracks

# How far beyond a clip its neighbouring key frames are looked for.
CONTEXT_FRAMES = 300
# A gap of more than this many of a lane's usual steps is a real absence.
_STEPS_BRIDGED = 4
# A new id continues an old one across this many frames, or two steps.
_FRAMES_JOINED = 10
# It may have moved by its own size, and by this much of it in each frame.
_SIZES_A_FRAME = 0.25
_NO_MATCH = 1e9


class Lanes(NamedTuple):
    """``M`` boxes, sorted by lane and then by frame.

    Attributes:
        lanes: ``(M,)`` lane numbers, which rise with the store's track codes.
        frames: ``(M,)`` frame numbers.
        values: ``(M, 5)`` corners and score.
        rows: ``(M,)`` the rows of the video's tracks that they come from.
    """

    lanes: NDArray[np.int64]
    frames: NDArray[np.int64]
    values: NDArray[np.float32]
    rows: NDArray[np.int64]

    def take(self, chosen: NDArray) -> 'Lanes':
        return Lanes(*(column[chosen] for column in self))

    def bounds(self) -> tuple[NDArray, NDArray]:
        """The index of each lane's first box, and of its last."""
        first = np.flatnonzero(np.diff(self.lanes, prepend=-1))
        return first, np.append(first[1:], len(self.lanes))[: len(first)] - 1


def annotated_length(tracks: BoxTracks) -> int:
    """A video's length, or else that of the part that has boxes."""
    return tracks.num_frames or int(tracks.frames[-1:].sum()) + 1


def annotated_lanes(tracks: BoxTracks, start: int, end: int) -> Lanes:
    """The boxes of frames ``start`` to ``end``, with one a lane and frame."""
    span = tracks.rows_between(start, end)
    frames, xyxy = tracks.frames[span].astype(np.int64), tracks.xyxy[span]
    scores = tracks.scores[span]
    scores = np.where(np.isnan(scores), 1, scores.clip(0, 1))
    found = Lanes(
        _separate_repeats(frames, tracks.tracks[span], xyxy),
        frames,
        np.column_stack([xyxy, scores]),
        np.arange(span.start, span.stop),
    )
    return found.take(found.lanes.argsort(kind='stable'))


def unbroken_lanes(tracks: BoxTracks, start: int, end: int) -> Lanes:
    """`annotated_lanes`, with ids joined and key frames interpolated."""
    found = annotated_lanes(tracks, start, end)
    steps = _usual_steps(found)
    if len(found.frames) > len(steps) and steps.max() == 1:
        return _join_ids(found, tracks, steps)
    wide = annotated_lanes(
        tracks, max(start - CONTEXT_FRAMES, 0), end + CONTEXT_FRAMES
    )
    wide = _join_ids(wide, tracks, _usual_steps(wide))
    return _interpolate(wide, _usual_steps(wide), start, end)


def _separate_repeats(frames: NDArray, ids: NDArray, xyxy: NDArray) -> NDArray:
    """Number the tracks, splitting one that has several boxes in a frame.

    Two hands often share the id ``hand``. Each box continues the lane whose
    last box is nearest.
    """
    lanes = ids.astype(np.int64) << 32
    pairs = np.sort(lanes + frames)
    for track in np.unique(pairs[1:][pairs[1:] == pairs[:-1]] >> 32):
        rows = np.flatnonzero(ids == track)
        last = np.empty((0, 4), np.float32)
        for group in np.split(rows, np.flatnonzero(np.diff(frames[rows])) + 1):
            # New lanes open from left to right, whatever the row order.
            group = group[xyxy[group, 0].argsort()]
            cost = np.abs(xyxy[group, None] - last).sum(-1)
            matched, lane = linear_sum_assignment(cost)
            last[lane] = xyxy[group[matched]]
            lanes[group[matched]] += lane
            if len(matched) < len(group):
                new = np.delete(group, matched)
                lanes[new] += len(last) + np.arange(len(new))
                last = np.concatenate([last, xyxy[new]])
    return lanes


def _usual_steps(found: Lanes) -> NDArray[np.int64]:
    """Each lane's median number of frames from one box to the next.

    A lane too short to tell takes that of the annotated frames as a whole.
    """
    first, last = found.bounds()
    if (found.frames[last] - found.frames[first] == last - first).all() and (
        last > first
    ).any():
        return np.ones(len(first), np.int64)
    shared = np.sort(np.diff(np.unique(found.frames)))
    usual = shared[(len(shared) - 1) // 2] if len(shared) else 1
    gaps = np.diff(found.frames, prepend=0)
    gaps[first] = 0
    gaps = gaps[np.lexsort((gaps, found.lanes))]
    return np.where(last - first < 3, usual, gaps[(first + last + 1) // 2])


def _join_ids(found: Lanes, tracks: BoxTracks, steps: NDArray) -> Lanes:
    """Let a lane continue one of its category that just ended near it."""
    first, last = found.bounds()
    begins, ends = found.frames[first], found.frames[last]
    if not len(first) or begins.max() <= ends.min():
        return found
    categories = tracks.categories[found.rows[first]]
    patience = np.maximum(_FRAMES_JOINED, 2 * steps)
    numbers = found.lanes[first]
    order = begins.argsort(kind='stable')
    waiting = order[:0]
    for new in np.split(order, np.flatnonzero(np.diff(begins[order])) + 1):
        now = begins[new[0]]
        waiting = waiting[now - ends[waiting] <= patience[waiting]]
        old = waiting[ends[waiting] < now]
        if len(old):
            before = found.values[last[old], :4]
            after = found.values[first[new], None, :4]
            size = (before[:, 2:] - before[:, :2]).mean(1).clip(min=1)
            moved = np.abs(after - before).sum(-1) / (2 * size)
            near = moved <= 1 + _SIZES_A_FRAME * (now - ends[old])
            near &= categories[new, None] == categories[old]
            pairs = linear_sum_assignment(np.where(near, moved, _NO_MATCH))
            heirs, ended = (side[near[pairs]] for side in pairs)
            numbers[new[heirs]] = numbers[old[ended]]
            waiting = np.setdiff1d(waiting, old[ended], assume_unique=True)
        waiting = np.concatenate([waiting, new])
    found = found._replace(lanes=numbers.repeat(last - first + 1))
    return found.take(np.lexsort((found.frames, found.lanes)))


def _interpolate(found: Lanes, steps: NDArray, start: int, end: int) -> Lanes:
    """Give the frames between key frames their boxes, within the clip.

    A box with no successor stands until the next key frame would have come.
    """
    first, last = found.bounds()
    step = steps.repeat(last - first + 1)
    gaps = np.diff(found.frames, append=0)
    bridged = (step > 1) & (gaps <= _STEPS_BRIDGED * step)
    bridged[last] = False
    stops = found.frames + np.where(bridged, gaps, step)
    begins = found.frames.clip(min=start)
    counts = (stops.clip(max=end) - begins).clip(min=0)
    source = np.arange(len(counts)).repeat(counts)
    frames = (
        np.arange(len(source)) + (begins - counts.cumsum() + counts)[source]
    )
    filled = found.take(source)
    share = (frames - filled.frames) / (stops[source] - filled.frames)
    change = found.values[source + bridged[source]] - filled.values
    values = filled.values + change * share[:, None].astype(np.float32)
    return filled._replace(frames=frames, values=values)
