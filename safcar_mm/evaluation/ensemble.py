"""Score fusion of several models' test dumps (the paper's section 4.2)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from safcar_mm.evaluation.dumps import Dump

METHODS = ('mean', 'log')
# Keeps one model's underflow from vetoing a class outright.
_SMALLEST_PROBABILITY = 1e-12


def fuse_dumps(
    dumps: Mapping[str, Dump],
    *,
    weights: Sequence[float] | None = None,
    method: str = 'mean',
) -> Dump:
    """Fuse predictions, matched by clip id and class name.

    Args:
        dumps: Each dump, under the name to use for it in errors.
        weights: One a dump; equal by default. Only their ratios matter.
        method: ``mean`` averages probabilities. ``log`` averages their
            logarithms and normalises the result.

    Returns:
        A dump in the first one's order, with the inputs as its streams.
    """
    if len(dumps) < 2:
        raise ValueError('an ensemble needs two or more different dumps')
    if method not in METHODS:
        raise ValueError(f'method is {method!r}; use one of {METHODS}')
    shares = np.ones(len(dumps)) if weights is None else np.array(weights)
    valid = (shares >= 0).all() and 0 < shares.sum() < np.inf
    if len(shares) != len(dumps) or not valid:
        raise ValueError(
            f'the weights are {weights}; give {len(dumps)}, one a dump, none '
            'negative and not all zero'
        )
    first_name, first = next(iter(dumps.items()))
    streams = {
        name: _scores_in_order(dump, name, first, first_name)
        for name, dump in dumps.items()
    }
    scores = np.array(list(streams.values()))
    if method == 'mean':
        fused = np.average(scores, axis=0, weights=shares)
    else:
        fused = _geometric_mean(scores, shares)
        # Each class of multi-label data is its own yes or no.
        fused /= (
            fused + _geometric_mean(1 - scores, shares)
            if first.multi_label
            else fused.sum(axis=1, keepdims=True)
        )
    return replace(first, scores=fused.astype(np.float32), streams=streams)


def _geometric_mean(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    logs = np.log(np.maximum(scores, _SMALLEST_PROBABILITY))
    return np.exp(np.average(logs, axis=0, weights=shares))


def _scores_in_order(
    dump: Dump, name: str, first: Dump, first_name: str
) -> np.ndarray:
    """The scores of ``dump``, in the clip and class order of ``first``."""

    def mismatch(what: str) -> ValueError:
        return ValueError(
            f'{first_name} and {name} do not match: {what}; test every model '
            'on the same clip list and classes'
        )

    def order(wanted: Sequence[str], own: Sequence[str], kind: str) -> list:
        if lone := sorted(set(wanted) ^ set(own)):
            holder = name if lone[0] in own else first_name
            more = f' (and {len(lone) - 1} more differ)' if lone[1:] else ''
            raise mismatch(f'{kind} {lone[0]!r} is only in {holder}{more}')
        places = {key: place for place, key in enumerate(own)}
        return [places[key] for key in wanted]

    if dump.multi_label != first.multi_label:
        raise mismatch('only one of them is multi-label')
    rows = order(first.clip_ids, dump.clip_ids, 'clip')
    columns = order(first.classes, dump.classes, 'class')
    cells = np.ix_(rows, columns)
    differs = (
        (dump.targets[cells] != first.targets).any(axis=1)
        if dump.multi_label
        else dump.targets[rows] != np.take(columns, first.targets)
    )
    if differs.any():
        clip_id = first.clip_ids[differs.argmax()]
        raise mismatch(f'they label clip {clip_id!r} differently')
    if dump.scores.min() < 0 or dump.scores.max() > 1.001:
        raise ValueError(
            f'{name} holds scores from {dump.scores.min():.3g} to '
            f'{dump.scores.max():.3g}; dump probabilities, not logits'
        )
    return dump.scores[cells]
