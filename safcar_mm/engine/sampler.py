"""Drawing the clips of rare classes more often."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from mmaction.registry import DATA_SAMPLERS
from mmengine.dataset import DefaultSampler
from numpy.typing import NDArray

from safcar_mm.clips.clip_list import ClipList


@DATA_SAMPLERS.register_module()
class RareClassSampler(DefaultSampler):
    """Repeats the clips of rare classes, in epochs of the usual length.

    With no rare class, or for a wrapped dataset, it is ``DefaultSampler``.

    Args:
        dataset: A ``BoxTrackDataset``.
        floor: A class is drawn at least this share as often as the commonest.
            1 draws all classes equally, and 0 draws all clips equally.
        **kwargs: Those of ``DefaultSampler``.
    """

    def __init__(self, dataset: Any, floor: float, **kwargs: Any) -> None:
        if not 0 <= floor <= 1:
            raise ValueError(f'floor is {floor}; give a share from 0 to 1.')
        super().__init__(dataset, **kwargs)
        self._weights = np.ones(len(dataset))
        if isinstance(getattr(dataset, 'clips', None), ClipList):
            clips = dataset.clips.take(dataset.data_list)
            self._weights = _clip_weights(clips, floor)

    def __iter__(self) -> Iterator[int]:
        if (self._weights == 1).all():
            return super().__iter__()
        rng = np.random.default_rng([self.seed, self.epoch])
        order = rng.permutation(len(self._weights))
        # At even steps along the weights, a clip gets its due to within one.
        ends = self._weights[order].cumsum()
        steps = (np.arange(self.total_size) + rng.random()) / self.total_size
        rows = np.sort(order[np.searchsorted(ends, steps * ends[-1])])
        if self.shuffle:
            rng.shuffle(rows)
        return iter(rows[self.rank :: self.world_size].tolist())


def _clip_weights(clips: ClipList, floor: float) -> NDArray:
    """How much each clip counts; its rarest label decides."""
    counts: Counter[str] = Counter()
    for code, count in enumerate(np.bincount(clips.label_codes)):
        counts.update(dict.fromkeys(clips.label_sets[code], count))
    least = floor * max(counts.values(), default=0)
    weights = [
        max([1, *(least / counts[name] for name in labels if counts[name])])
        for labels in clips.label_sets
    ]
    return np.array(weights, float)[clips.label_codes]
