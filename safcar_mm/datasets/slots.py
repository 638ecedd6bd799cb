"""Giving each track of a clip one slot, for the whole clip."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from safcar_mm.tracks import BoxTracks

ANY_CATEGORY = '*'


@dataclass(frozen=True)
class SlottedClip:
    """The boxes of one clip, ready to be looked up by frame and slot.

    Attributes:
        keys: ``(M + 1,)`` sorted ``frame * N + slot``; the last matches none.
        values: ``(M + 1, 6)``: ``xyxy``, score and 1; the last is all zero.
        categories: Each slot's category, or ``None`` for an empty slot.
    """

    keys: NDArray[np.int64]
    values: NDArray[np.float32]
    categories: tuple[str | None, ...]

    def at(self, frames: NDArray[np.integer]) -> NDArray[np.float32]:
        """``(*frames.shape, N, 6)`` values; zeros where there is no box."""
        num_slots = len(self.categories)
        wanted = frames[..., None] * num_slots + np.arange(num_slots)
        rows = self.keys.searchsorted(wanted)
        rows[self.keys[rows] != wanted] = -1
        return self.values.take(rows, axis=0)

    def nearest_annotated(self, frames: NDArray[np.integer]) -> NDArray:
        """For each frame, the closest one of the clip that has a box."""
        annotated = np.unique(self.keys[:-1] // len(self.categories))
        if not len(annotated):
            return frames
        midpoints = (annotated[1:] + annotated[:-1]) / 2
        return annotated[midpoints.searchsorted(frames)]


def assign_slots(
    tracks: BoxTracks,
    start: int,
    end: int,
    slots: Sequence[str] | None,
    max_tracks: int,
) -> SlottedClip:
    """Place the tracks that appear in frames ``start`` to ``end``.

    A slot takes tracks of the category that it names; ``*`` takes those that
    no slot names. Where tracks outnumber their slots, those with most boxes
    in the clip stay, each box counting by its score. Tracks fill their slots
    in the natural order of their ids. Without ``slots``, each of up to
    ``max_tracks`` tracks has one.
    """
    rows = tracks.rows_between(start, end)
    frames, xyxy = tracks.frames[rows].astype(np.int64), tracks.xyxy[rows]
    if not np.isfinite(xyxy).all() or (xyxy[:, 2:] < xyxy[:, :2]).any():
        raise ValueError(
            'a box is inverted or not finite; `safcar-mm inspect` lists them'
        )
    lanes = _separate_repeats(frames, tracks.tracks[rows], xyxy)
    _, first, lane_of_row = np.unique(
        lanes, return_index=True, return_inverse=True
    )
    scores = tracks.scores[rows]
    scores = np.where(np.isnan(scores), 1, scores.clip(0, 1))
    weights = np.bincount(lane_of_row, scores).tolist()
    names = [
        tracks.category_names[i].casefold()
        for i in tracks.categories[rows][first].tolist()
    ]
    ids = [
        _natural_key(tracks.track_names[i])
        for i in tracks.tracks[rows][first].tolist()
    ]
    if slots is None:
        slots = [ANY_CATEGORY] * max(1, min(len(names), max_tracks))

    candidates: dict[str, list[int]] = {name: [] for name in slots}
    for lane in sorted(range(len(names)), key=lambda i: (-weights[i], ids[i])):
        name = names[lane] if names[lane] in candidates else ANY_CATEGORY
        candidates.get(name, []).append(lane)
    slot_of_lane = np.full(len(names), -1)
    categories: list[str | None] = [None] * len(slots)
    for name, waiting in candidates.items():
        free = [slot for slot, taken in enumerate(slots) if taken == name]
        kept = sorted(waiting[: len(free)], key=lambda i: (ids[i], i))
        for slot, lane in zip(free, kept, strict=False):
            slot_of_lane[lane], categories[slot] = slot, names[lane]

    slot_of_row = slot_of_lane[lane_of_row]
    keys = frames * len(slots) + slot_of_row
    order = np.flatnonzero(slot_of_row >= 0)
    order = order[keys[order].argsort()]
    values = np.zeros((len(order) + 1, 6), np.float32)
    values[:-1, :4] = xyxy[order]
    values[:-1, 4] = scores[order]
    values[:-1, 5] = 1
    keys = np.append(keys[order], np.iinfo(np.int64).max)
    return SlottedClip(keys, values, tuple(categories))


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


@lru_cache(maxsize=4096)
def _natural_key(name: str) -> tuple:
    parts = re.split(r'([0-9]{1,18})', name)
    return tuple(int(p) if i % 2 else p for i, p in enumerate(parts))
