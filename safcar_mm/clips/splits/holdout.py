"""Test and validation sets that keep a video's clips together."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from safcar_mm.clips.checks.sides import check_sides
from safcar_mm.clips.clip_list import Clip, ClipList


def holdout_split(
    clips: ClipList,
    *,
    column: str | None = None,
    test_values: Collection[str] = (),
    test_fraction: float = 0,
    val_fraction: float = 0,
    group: str = 'video',
    group_pattern: str | None = None,
    seed: int = 0,
) -> list[Clip]:
    """Hold out test clips, validation clips or both.

    Args:
        clips: Their own split is kept unless a test set is asked for.
        column: Its ``test_values`` mark the test clips.
        test_values: See ``column``.
        test_fraction: The share to draw for testing, without ``column``.
        val_fraction: The share of the training side to draw for validation.
        group: The column whose equal cells a draw keeps together.
        group_pattern: Only the part of the cell that this regular expression
            finds counts: its first group, if it has one.
        seed: Of the draws, which keep the classes in proportion.
    """
    if bool(column) != bool(test_values) or (column and test_fraction):
        raise ValueError('give --column with --test, or --test-fraction')
    if not (column or test_fraction or val_fraction):
        raise ValueError(
            'nothing to hold out; give --column with --test, --test-fraction '
            'or --val-fraction'
        )
    rows = list(clips)
    groups = groups_of(clips, group, group_pattern)
    rng = np.random.default_rng(seed)
    if column:
        sides = _sides_by_value(clips, column, test_values)
    elif test_fraction:
        sides = ['train'] * len(rows)
        sides = _draw(rows, sides, groups, test_fraction, 'test', rng)
    else:
        check_sides(clips)
        sides = [clip.split or 'train' for clip in rows]
    if val_fraction:
        sides = _draw(rows, sides, groups, val_fraction, 'val', rng)
    return [
        replace(clip, split=side)
        for clip, side in zip(rows, sides, strict=True)
    ]


def _sides_by_value(
    clips: ClipList, column: str, values: Collection[str]
) -> list[str]:
    cells = clips.column(column)
    present = sorted(set(cells))
    if unknown := sorted(set(values) - set(present)):
        raise ValueError(
            f'{clips.path}: no row has {unknown[0]!r} in the column '
            f'{column!r}; give one of {", ".join(present[:20])}'
        )
    if set(values) == set(present):
        raise ValueError(
            f'{clips.path}: every row would be a test clip; leave a value of '
            f'{column!r} for training'
        )
    sides = ['test' if cell in values else 'train' for cell in cells]
    _check_one_a_video(clips, sides, column)
    return sides


def groups_of(clips: ClipList, column: str, pattern: str | None) -> list[str]:
    """Each row's group. A video never has two."""
    cells = clips.column(column)
    if pattern:
        try:
            search = re.compile(pattern).search
        except re.error as error:
            raise ValueError(
                f'the group pattern {pattern!r} is no regular expression: '
                f'{error}'
            ) from None
        for row, cell in enumerate(cells):
            if not (match := search(cell)):
                raise ValueError(
                    f'{clips.path}: the group pattern {pattern!r} finds '
                    f'nothing in {cell!r}; make it match every {column}'
                )
            cells[row] = match[min(1, match.re.groups)]
    _check_one_a_video(clips, cells, column)
    return cells


def _check_one_a_video(clips: ClipList, keys: list[str], column: str) -> None:
    first: dict[str, str] = {}
    for video, key in zip(clips.column('video'), keys, strict=True):
        if first.setdefault(video, key) != key:
            raise ValueError(
                f'{clips.path}: the clips of video {video!r} differ in '
                f'{column!r}, so it could end on both sides; choose a column '
                'with one value a video'
            )


def _draw(
    clips: list[Clip],
    sides: list[str],
    groups: list[str],
    fraction: float,
    side: str,
    rng: np.random.Generator,
) -> list[str]:
    """Move whole groups from ``train`` to ``side``."""
    if not 0 < fraction < 1:
        raise ValueError(
            f'the {side} fraction is {fraction}; give a share between 0 and 1'
        )
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    total: Counter[str] = Counter()
    for clip, old, group in zip(clips, sides, groups, strict=True):
        if old == 'train':
            labels[group].update(clip.labels or [''])
            total.update(clip.labels or [''])
    held: Counter[str] = Counter()
    moved = set()
    names = sorted(labels)
    for index in rng.permutation(len(names)):
        counts = labels[names[index]].items()
        # Take a group if that brings the classes nearer their shares (in
        # chi-squared) and leaves each of them something to train on.
        change = sum(
            n * (2 * (held[name] - fraction * total[name]) + n) / total[name]
            for name, n in counts
        )
        if change <= 0 and all(
            held[name] + n < total[name] for name, n in counts
        ):
            held.update(labels[names[index]])
            moved.add(names[index])
    if not moved:
        raise ValueError(
            f'{fraction:g} of {len(names)} training video(s) or group(s) '
            f'leaves no {side} clip; raise the fraction, or add videos'
        )
    return [
        side if old == 'train' and group in moved else old
        for old, group in zip(sides, groups, strict=True)
    ]
