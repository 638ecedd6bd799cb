"""Few-shot splits: base and novel classes, and seeded k-shot draws."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from safcar_mm.clips.checks.sides import check_sides
from safcar_mm.clips.clip_list import Clip, ClipList
from safcar_mm.clips.splits.holdout import holdout_split

SHOTS = (1, 5, 10)


def fewshot_split(
    clips: ClipList,
    *,
    novel: Collection[str] = (),
    num_novel: int | None = None,
    shots: Sequence[int] = SHOTS,
    test_fraction: float = 0.3,
    seed: int = 0,
) -> dict[str, list[Clip]]:
    """Divide the classes into base and novel ones (the paper's section 4.3).

    Args:
        clips: Their split is kept; without one, ``test_fraction`` is drawn.
        novel: The novel classes.
        num_novel: How many to draw if none is named; half by default.
        shots: The numbers of training clips a novel class.
        test_fraction: See ``clips``.
        seed: Of every draw.

    Returns:
        The tables ``base``, ``novel`` and ``novel_{k}shot``. No clip with a
        novel label is in base training.
    """
    novel = _novel_classes(clips, novel, num_novel, seed)
    check_sides(clips)
    rows = (
        list(clips)
        if clips.splits
        else holdout_split(clips, test_fraction=test_fraction, seed=seed)
    )
    clean = (
        clip
        for clip in rows
        if clip.split != 'train' or novel.isdisjoint(clip.labels)
    )
    pool = keep_classes(rows, novel)
    return {
        'base': keep_classes(clean, set(clips.classes) - novel),
        'novel': pool,
        **shot_tables(pool, sorted(novel), shots, seed),
    }


def draw_shots(clips: ClipList, k: int, seed: int) -> NDArray[np.intp]:
    """Draw ``k`` training clips for each class.

    A class's shots come from different videos while there are enough, and a
    smaller ``k`` gives a subset of a larger one. A clip with several labels
    may be drawn for several classes, and keeps them all.

    Returns:
        Ascending indices into ``clips``; never of a val or test row.
    """
    try:
        return _draw_shots(list(clips), clips.classes, k, seed)
    except ValueError as error:
        raise ValueError(f'{clips.path}: {error}') from None


def shot_tables(
    pool: list[Clip], classes: Sequence[str], shots: Iterable[int], seed: int
) -> dict[str, list[Clip]]:
    """For each k, the drawn training clips and every other split's."""
    evaluated = [clip for clip in pool if clip.split != 'train']
    return {
        f'novel_{k}shot': _readable(
            [pool[row] for row in _draw_shots(pool, classes, k, seed)]
            + evaluated
        )
        for k in shots
    }


def keep_classes(
    clips: Iterable[Clip], classes: Collection[str]
) -> list[Clip]:
    """Strip all other labels.

    A clip whose labels are all gone stays only as a negative for the
    evaluation of multi-label data.
    """
    kept = []
    for clip in clips:
        labels = tuple(name for name in clip.labels if name in classes)
        if labels or not clip.labels or clip.split != 'train':
            kept.append(replace(clip, labels=labels))
    return _readable(kept)


def _readable(clips: list[Clip]) -> list[Clip]:
    """A table with no row of several labels may have no row without one."""
    if any(len(clip.labels) > 1 for clip in clips):
        return clips
    return [clip for clip in clips if clip.labels]


def _draw_shots(
    clips: list[Clip], classes: Sequence[str], k: int, seed: int
) -> NDArray[np.intp]:
    if k < 1:
        raise ValueError(f'{k} shots are too few; give 1 or more')
    candidates = defaultdict(list)
    for row, clip in enumerate(clips):
        if clip.split in (None, 'train'):
            for name in clip.labels:
                candidates[name].append(row)
    rng = np.random.default_rng(seed)
    drawn = []
    for name in sorted(classes):
        if len(candidates[name]) < k:
            raise ValueError(
                f'the class {name!r} has {len(candidates[name])} training '
                f'clip(s), too few for {k} shots; ask for fewer, or choose '
                'other novel classes'
            )
        uses: Counter[str] = Counter()
        turn = {}
        for row in rng.permutation(candidates[name]).tolist():
            uses[clips[row].video] += 1
            turn[row] = uses[clips[row].video]
        drawn += sorted(turn, key=turn.__getitem__)[:k]
    return np.unique(drawn)


def _novel_classes(
    clips: ClipList, named: Collection[str], count: int | None, seed: int
) -> set[str]:
    classes = clips.classes
    if unknown := sorted(set(named) - set(classes)):
        raise ValueError(
            f'{clips.path} has no class {unknown[0]!r}; name novel classes as '
            f'it does, such as {classes[0]!r}'
        )
    if named or count is None:
        count = len(set(named)) or len(classes) // 2
    if not 0 < count < len(classes):
        raise ValueError(
            f'{clips.path} has {len(classes)} class(es), so {count} cannot be '
            'novel; leave at least one base class and one novel class'
        )
    order = np.random.default_rng(seed).permutation(len(classes))
    return set(named) or {classes[index] for index in order[:count]}
