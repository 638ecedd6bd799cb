"""How sure a mean over folds or draws is."""

from collections.abc import Sequence

from scipy import stats


def mean_margin(values: Sequence[float]) -> float:
    """Half the width of Student's 95% interval; needs two values."""
    return float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
