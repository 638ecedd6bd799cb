"""Which box categories a model may tell apart without learning a shortcut."""

from collections import Counter

import numpy as np

from safcar_mm.clips.clip_list import Clip, ClipList
from safcar_mm.clips.observing import spread_by_class
from safcar_mm.tracks import TrackStore

_CLIPS_A_CLASS = 100
_MAX_ROLES = 64
# A role is in this share of every class's clips, but for one class in ten.
_LEAST_SHARE = 0.5
_EXCEPTIONS = 0.1


def find_roles(
    clips: ClipList, store: TrackStore
) -> tuple[list[str], list[str]]:
    """Sort the categories of training clips, in lower case, into two lists.

    Roles occur across the classes, as a hand or a person does. The others,
    commonest first, give the label away, and would mislead on new objects.
    """
    counts: list[Counter[str]] = []
    overall: Counter[str] = Counter()
    totals = []
    for rows in spread_by_class(clips, _CLIPS_A_CLASS).values():
        present = [_categories(clips[row], store) for row in rows]
        if any(present):
            counts.append(Counter(name for own in present for name in own))
            overall.update(counts[-1])
            totals.append(sum(map(bool, present)))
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
    return sorted(roles), giveaways


def _categories(clip: Clip, store: TrackStore) -> set[str]:
    tracks = store[clip.video]
    used = np.unique(tracks.categories[clip.rows_in(tracks)]).tolist()
    return {tracks.category_names[code].casefold() for code in used}
