"""Accuracy and average precision, in NumPy.

``scores`` is ``(B, C)``. ``targets`` is ``(B,)`` class indices, or ``(B, C)``
booleans for multi-label data. ``weights`` is ``(B,)``, how many times each
clip counts, which is how the bootstrap resamples.
"""

import numpy as np
from numpy.typing import NDArray


def summarise(scores: NDArray, targets: NDArray) -> dict[str, float]:
    """The headline figures, as fractions.

    Returns:
        ``top1``, ``top5`` and ``mean1`` (the mean over the classes that have
        clips). For multi-label data ``mAP`` instead, in which a clip with no
        label is a negative for every class. Where there are such clips,
        ``mAP_labelled`` leaves them out, and so is higher.
    """
    return make_scorer(scores, targets)(np.ones(len(scores)))


def make_scorer(scores: NDArray, targets: NDArray) -> 'Accuracy | Precision':
    """Rank once, and return `summarise` as a function of ``weights``."""
    return (Precision if targets.ndim == 2 else Accuracy)(scores, targets)


class Accuracy:
    """Each true class's place. As in argmax, ties go to the first."""

    def __init__(self, scores: NDArray, targets: NDArray) -> None:
        self._targets, self._count = targets, scores.shape[1]
        own = np.take_along_axis(scores, targets[:, None], axis=1)
        earlier = np.arange(self._count) < targets[:, None]
        ranks = np.where(earlier, scores >= own, scores > own).sum(axis=1)
        # NaN compares as False, which would put a diverged model first.
        self._ranks = np.where(np.isnan(scores).any(axis=1), np.inf, ranks)

    def __call__(self, weights: NDArray) -> dict[str, float]:
        return {
            'top1': float(np.average(self._ranks == 0, weights=weights)),
            'top5': float(np.average(self._ranks < 5, weights=weights)),
            'mean1': _mean_of_known(self.by_class(weights)),
        }

    def by_class(self, weights: NDArray) -> NDArray:
        """``(C,)`` top-1; NaN for a class with no clip."""
        hits = self._ranks == 0
        return group_means(hits, self._targets, weights, self._count)


def group_means(
    values: NDArray, groups: NDArray, weights: NDArray, count: int
) -> NDArray:
    """The weighted mean of ``count`` groups; NaN for one with no weight."""
    sums = np.bincount(groups, values * weights, count)
    with np.errstate(invalid='ignore'):
        return sums / np.bincount(groups, weights, count)


class Precision:
    """The clips in order of score, for each class.

    Clips with equal scores share the precision at the end of their run, as
    in scikit-learn, so that the order of the clip list does not matter.
    """

    def __init__(self, scores: NDArray, targets: NDArray) -> None:
        self._labelled = targets.any(axis=1)
        self._classes = []
        for negated, positive in zip(-scores.T, targets.T, strict=True):
            # Each clip counts towards the positives that score no higher.
            steps = np.unique(negated[positive])
            self._classes.append(
                (np.searchsorted(steps, negated), np.flatnonzero(positive))
            )

    def __call__(self, weights: NDArray) -> dict[str, float]:
        kinds = {'mAP': weights}
        if not self._labelled.all():
            kinds['mAP_labelled'] = weights * self._labelled
        return {k: _mean_of_known(self.by_class(w)) for k, w in kinds.items()}

    def by_class(self, weights: NDArray) -> NDArray:
        """``(C,)`` average precision, uninterpolated; NaN with no positive."""
        result = np.full(len(self._classes), np.nan)
        for index, (steps, positives) in enumerate(self._classes):
            hits = np.bincount(steps[positives], weights[positives])
            if hits.any():
                seen = np.bincount(steps, weights)[: len(hits)].cumsum()
                precision = hits.cumsum()[hits > 0] / seen[hits > 0]
                result[index] = precision @ hits[hits > 0] / hits.sum()
        return result


def _mean_of_known(values: NDArray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else float('nan')
