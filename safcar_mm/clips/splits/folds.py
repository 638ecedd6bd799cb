"""The folds of a cross-validation."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from safcar_mm.clips.clip_list import Clip, ClipList
from safcar_mm.clips.splits.compositional import compositional_split
from safcar_mm.clips.splits.holdout import groups_of

FOLDS = 5
# Few verbs and nouns have few compositional splits, which seeds then repeat.
_SEEDS_A_FOLD = 10


def make_folds(
    clips: ClipList,
    *,
    column: str | None = None,
    folds: int | None = None,
    group: str | None = None,
    group_pattern: str | None = None,
    noun: str | None = None,
) -> Iterator[tuple[str, list[Clip]]]:
    """Each fold's name, and its clips marked ``train`` or ``test``.

    Args:
        clips: Any split that they have is replaced.
        column: Each of its values is a fold. With ``folds``, it is ``group``.
        folds: How many to draw, with the classes in proportion; ``FOLDS``.
        group: The column whose equal cells stay together; ``video``.
        group_pattern: As for `holdout_split`; it applies to ``column`` too.
        noun: A column. The folds are then different compositional splits.
    """
    if (column and group) or (noun and (column or group or group_pattern)):
        raise ValueError('give only one of --column, --group and --noun')
    if folds is not None and folds < 2:
        raise ValueError(f'--folds is {folds}; give 2 or more')
    if noun:
        yield from _compositional(clips, noun, folds or FOLDS)
        return
    source = column or group or 'video'
    cells = groups_of(clips, source, group_pattern)
    if '' in cells:
        raise ValueError(
            f'{clips.path}: clip {clips[cells.index("")].id!r} has no '
            f'{source!r}; fill it in'
        )
    names = sorted(set(cells))
    by_value = column and not folds
    count = max(len(names), 2) if by_value else folds or FOLDS
    if len(names) < count:
        raise ValueError(
            f'{clips.path} has {len(names)} value(s) of {source!r} outside '
            f'its test rows, too few for {count} folds; ask for fewer, or '
            'choose another column'
        )
    if not by_value:
        cells = _draw(clips, cells, count)
        names = [str(number + 1) for number in range(count)]
    rows = list(clips)
    for name in names:
        yield (
            name,
            [
                replace(clip, split='test' if cell == name else 'train')
                for clip, cell in zip(rows, cells, strict=True)
            ],
        )


def _draw(clips: ClipList, groups: list[str], count: int) -> list[str]:
    """Each row's fold, from 1. A group joins the one that most lacks it."""
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    total: Counter[str] = Counter()
    for code, group in zip(clips.label_codes, groups, strict=True):
        for counter in (labels[group], total):
            counter.update(clips.label_sets[code] or [''])
    names = sorted(labels)
    names = [
        names[i] for i in np.random.default_rng(0).permutation(len(names))
    ]
    held = {name: np.zeros(count) for name in total}
    sizes, fold_of = np.zeros(count), {}
    # The small groups come last, and even out what the large ones left.
    for group in sorted(names, key=lambda name: -labels[name].total()):
        own = labels[group]
        crowding = sum(n * held[name] / total[name] for name, n in own.items())
        fold = np.lexsort(np.array([sizes, crowding]))[0]
        for name, n in own.items():
            held[name][fold] += n
        sizes[fold] += own.total()
        fold_of[group] = str(fold + 1)
    return [fold_of[group] for group in groups]


def _compositional(
    clips: ClipList, noun: str, count: int
) -> Iterator[tuple[str, list[Clip]]]:
    """Splits whose test pairs differ, named by their seeds."""
    seen = set()
    for seed in range(count * _SEEDS_A_FOLD):
        split = compositional_split(clips, noun=noun, seed=seed)
        if (pairs := frozenset(split.pairs['test'])) not in seen:
            seen.add(pairs)
            yield f'split {seed}', split.clips
        if len(seen) == count:
            return
    raise ValueError(
        f'{clips.path} gave only {len(seen)} different compositional split(s) '
        f'by {noun!r}, too few for {count} folds; ask for fewer'
    )
