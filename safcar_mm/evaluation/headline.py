"""The few figures of ``ClipMetric`` that a command prints."""

from collections.abc import Mapping

TITLES = {'top1': 'top-1', 'mean1': 'mean class accuracy', 'mAP': 'mAP'}


def by_head(metrics: Mapping[str, float]) -> dict[str, dict[str, float]]:
    """The figures in ``TITLES`` of each head; the whole model's is ``''``."""
    heads: dict[str, dict[str, float]] = {}
    for key, value in metrics.items():
        head, _, name = key.removeprefix('acc/').rpartition('_')
        if name in TITLES:
            heads.setdefault(head, {})[name] = value
    return heads


def describe(scores: Mapping[str, float]) -> str:
    """One head's figures, in words."""
    return ', '.join(f'{TITLES[name]} {scores[name]:.1%}' for name in scores)
