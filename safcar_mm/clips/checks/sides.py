"""Checks of how a clip list is split."""

import numpy as np
from numpy.typing import NDArray

from safcar_mm.clips.clip_list import SPLITS, ClipList
from safcar_mm.clips.problems import and_more


def check_sides(clips: ClipList) -> None:
    """Refuse a video that has clips in more than one split."""
    if not clips.splits:
        return
    sides = np.zeros((len(SPLITS), len(clips.videos.values)), bool)
    sides[clips.split_codes, clips.videos.codes] = True
    shared = np.flatnonzero(sides.sum(axis=0) > 1).tolist()
    if shared:
        name = clips.videos.values[shared[0]].as_py()
        splits = ' and '.join(np.array(SPLITS)[sides[:, shared[0]]])
        raise ValueError(
            f'{clips.path}: video {name!r} is on both sides of the split, in '
            f'{splits}{and_more(shared)}; keep the clips of a video together, '
            'as `safcar-mm split` does'
        )


def check_classes_trained(clips: ClipList) -> None:
    """Refuse a class that is evaluated and has no training clip."""
    if 'train' not in clips.splits:
        return

    def labels(rows: NDArray) -> set[str]:
        codes = np.flatnonzero(np.bincount(clips.label_codes[rows]))
        return set().union(*(clips.label_sets[code] for code in codes))

    trained = clips.split_codes == SPLITS.index('train')
    if absent := sorted(labels(~trained) - labels(trained)):
        raise ValueError(
            f'{clips.path}: the class {absent[0]!r}{and_more(absent)} is '
            'absent from training, so it cannot be learned; check its '
            'spelling, or move some of its videos to train'
        )
