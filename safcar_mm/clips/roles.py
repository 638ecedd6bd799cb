"""Which box categories a model may tell apart without learning a shortcut."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from safcar_mm.clips.clip_list import ClipList
from safcar_mm.clips.observing import spread_by_class
from safcar_mm.tracks import TrackStore
from safcar_mm.tracks.record import MAX_FRAMES

_CLIPS_A_CLASS = 100
_MAX_ROLES = 64
# A role is in this share of every class's clips, but for one class in ten.
_LEAST_SHARE = 0.5
_EXCEPTIONS = 0.1


class Categories(NamedTuple):
    """The categories of the training clips, in lower case.

    Attributes:
        roles: They occur across the classes, as a hand or a person does.
        giveaways: The others, commonest first. Their presence says something
            about the label, and would mislead on new objects.
    """

    roles: list[str]
    giveaways: list[str]


def find_roles(clips: ClipList, store: TrackStore) -> Categories:
    """Sort the categories of training clips by how the classes share them."""
    counts: list[Counter[str]] = []
    totals = []
    for rows in spread_by_class(clips, _CLIPS_A_CLASS).values():
        present = [_categories(clips, row, store) for row in rows]
        if any(present):
            counts.append(Counter(name for own in present for name in own))
            totals.append(sum(map(bool, present)))
    overall: Counter[str] = Counter()
    for count in counts:
        overall.update(count)
    labels = {name.casefold() for name in clips.classes}
    spared = int(_EXCEPTIONS * len(counts))
    roles: list[str] = []
    giveaways = []
    for name in sorted(overall, key=lambda name: (-overall[name], name)):
        shares = np.sort(np.array([count[name] for count in counts]) / totals)
        even = shares[spared] >= _LEAST_SHARE
        if even and name not in labels and len(roles) < _MAX_ROLES:
            roles.append(name)
        else:
            giveaways.append(name)
    return Categories(sorted(roles), giveaways)


def _categories(clips: ClipList, row: int, store: TrackStore) -> set[str]:
    clip = clips[row]
    tracks = store[clip.video]
    span = tracks.rows_between(clip.start or 0, clip.end or MAX_FRAMES)
    used = np.unique(tracks.categories[span]).tolist()
    return {tracks.category_names[code].casefold() for code in used}
