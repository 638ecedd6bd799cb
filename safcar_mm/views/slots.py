"""Giving each track of a clip one slot, for the whole clip."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from safcar_mm.tracks import BoxTracks
from safcar_mm.tracks.continuity import Lanes
from safcar_mm.tracks.salience import salience

ANY_CATEGORY = '*'
# A hand at rest matters too.
_KEPT_OF_A_ROLE = 2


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

    def lanes(self) -> Lanes:
        """The boxes again, with a lane for each slot that has any."""
        frames, slots = np.divmod(self.keys[:-1], len(self.categories))
        found = Lanes(slots, frames, self.values[:-1, :5], self.keys[:-1])
        return found.take(slots.argsort(kind='stable'))

    def nearest_annotated(self, frames: NDArray[np.integer]) -> NDArray:
        """For each frame, the closest one of the clip that has a box."""
        annotated = np.unique(self.keys[:-1] // len(self.categories))
        if not len(annotated):
            return frames
        midpoints = (annotated[1:] + annotated[:-1]) / 2
        return annotated[midpoints.searchsorted(frames)]


def assign_slots(
    tracks: BoxTracks,
    found: Lanes,
    slots: Sequence[str] | None,
    max_tracks: int,
    roles: Container[str] = (),
    max_still: int | None = None,
) -> SlottedClip:
    """Place the lanes that were ``found`` in a clip of ``tracks``.

    A slot takes lanes of the category that it names; ``*`` takes those that
    no slot names. Without ``slots``, each of up to ``max_tracks`` lanes has
    one. Where lanes outnumber their slots, the most salient stay, after the
    best few of each of the ``roles``. Lanes fill their slots in the natural
    order of their ids. Of the still lanes that have no role, only the
    ``max_still`` most salient are placed at all.
    """
    first, last = found.bounds()
    names = [
        tracks.category_names[i].casefold()
        for i in tracks.categories[found.rows[first]].tolist()
    ]
    ids = [
        _natural_key(tracks.track_names[i])
        for i in tracks.tracks[found.rows[first]].tolist()
    ]
    lanes = sorted(range(len(names)), key=ids.__getitem__)
    # Most clips fit their slots, and never ask.
    weigh = cache(lambda: salience(found))
    objects = [lane for lane in lanes if names[lane] not in roles]
    if max_still is not None and len(objects) > max_still:
        weights, still = weigh()
        idle = sorted(filter(still.item, objects), key=lambda i: -weights[i])
        left_out = set(idle[max_still:])
        lanes = [lane for lane in lanes if lane not in left_out]
    if slots is None:
        slots = [ANY_CATEGORY] * max(1, min(len(lanes), max_tracks))

    candidates: dict[str, list[int]] = {name: [] for name in slots}
    for lane in lanes:
        name = names[lane] if names[lane] in candidates else ANY_CATEGORY
        candidates.get(name, []).append(lane)
    slot_of_lane = np.full(len(names), -1)
    categories: list[str | None] = [None] * len(slots)
    for name, waiting in candidates.items():
        free = [slot for slot, taken in enumerate(slots) if taken == name]
        if len(waiting) > len(free):
            best = _ranked(waiting, weigh()[0], names, roles)[: len(free)]
            waiting = [lane for lane in waiting if lane in best]
        for slot, lane in zip(free, waiting, strict=False):
            slot_of_lane[lane], categories[slot] = slot, names[lane]

    slot_of_row = slot_of_lane.repeat(last - first + 1)
    keys = found.frames * len(slots) + slot_of_row
    order = np.flatnonzero(slot_of_row >= 0)
    order = order[keys[order].argsort()]
    values = np.zeros((len(order) + 1, 6), np.float32)
    values[:-1, :5] = found.values[order]
    values[:-1, 5] = 1
    keys = np.append(keys[order], np.iinfo(np.int64).max)
    return SlottedClip(keys, values, tuple(categories))


def _ranked(
    lanes: list[int], weights: NDArray, names: list[str], roles: Container[str]
) -> list[int]:
    """The lanes, best first."""
    taken: Counter[str] = Counter()
    reserved, others = [], []
    for lane in sorted(lanes, key=lambda lane: -weights[lane]):
        taken[names[lane]] += 1
        if names[lane] in roles and taken[names[lane]] <= _KEPT_OF_A_ROLE:
            reserved.append(lane)
        else:
            others.append(lane)
    return reserved + others


@lru_cache(maxsize=4096)
def _natural_key(name: str) -> tuple:
    parts = re.split(r'([0-9]{1,18})', name)
    return tuple(int(p) if i % 2 else p for i, p in enumerate(parts))
