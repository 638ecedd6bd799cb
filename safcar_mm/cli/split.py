"""``safcar-mm split``."""

import argparse
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from safcar_mm.cli.arguments import add_output, seed
from safcar_mm.clips.clip_list import SPLITS
from safcar_mm.clips.lists import Clip, read_clips, write_clips, write_split
from safcar_mm.clips.splits import charades
from safcar_mm.clips.splits.compositional import compositional_split
from safcar_mm.clips.splits.fewshot import SHOTS, fewshot_split
from safcar_mm.clips.splits.holdout import holdout_split

KINDS = {
    'holdout': 'hold out subjects, or a share of the videos',
    'compositional': 'test on verb-noun pairs unseen in training',
    'fewshot': 'base classes and k-shot novel classes',
    'charades-fewshot': 'the 137 base and 20 novel classes of Charades',
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(required=True, metavar='KIND')

    def kind(
        name: str, split: Callable, source: str = 'CLIPS', out: str = 'CSV'
    ) -> argparse.ArgumentParser:
        own = kinds.add_parser(name, help=KINDS[name], description=KINDS[name])
        own.set_defaults(split=split)
        own.add_argument('source', type=Path, metavar=source)
        add_output(own, out)
        own.add_argument('--seed', type=seed, default=0, help='default: 0')
        if out == 'DIR':
            own.add_argument(
                '--shots',
                type=int,
                nargs='+',
                default=SHOTS,
                metavar='K',
                help='clips a novel class (default: 1 5 10)',
            )
        return own

    add = kind('holdout', _holdout).add_argument
    add('--column', help='the column that --test looks in')
    add('--test', nargs='+', default=(), metavar='VALUE', help='test rows')
    add('--test-fraction', type=float, default=0, help='or draw this share')
    add('--val-fraction', type=float, default=0, help='of the training side')
    add('--group', default='video', help='column that draws keep together')
    add('--group-pattern', metavar='REGEX', help='the part of it that counts')

    add = kind('compositional', _compositional).add_argument
    add('--verb', default='label', help='column of verbs (default: label)')
    add('--noun', default='object', help='column of nouns (default: object)')

    own = kind('fewshot', _fewshot, out='DIR')
    add = own.add_mutually_exclusive_group().add_argument
    add('--novel', nargs='+', default=(), metavar='CLASS', help='by name')
    add('--num-novel', type=int, help='or drawn (default: half the classes)')
    own.add_argument(
        '--test-fraction',
        type=float,
        default=0.3,
        help='for clips with no split column (default: 0.3)',
    )

    add = kind(
        'charades-fewshot', _charades, 'ANNOTATIONS_DIR', 'DIR'
    ).add_argument
    add('--videos', type=Path, help='the videos, for their frame rates')
    add('--fps', type=Path, help='or a table with the columns video,fps')


def run(args: argparse.Namespace) -> None:
    options = dict(vars(args))
    options.pop('split')(**options)


def _holdout(source: Path, out: Path, overwrite: bool, **options: Any) -> None:
    options['test_values'] = options.pop('test')
    clips = holdout_split(read_clips(source), **options)
    write_clips(out, clips, overwrite=overwrite)
    _describe(out, clips)


def _compositional(
    source: Path, out: Path, overwrite: bool, **options: Any
) -> None:
    split = compositional_split(read_clips(source), **options)
    write_clips(out, split.clips, overwrite=overwrite)
    _describe(out, split.clips)
    train, test = split.pairs['train'], split.pairs['test']
    print(
        f'Verb-noun pairs: {len(train):,} in train, {len(test):,} in test, '
        f'{len(train & test)} on both sides'
    )
    for reason, count in split.left_out.items():
        print(f'Left out {count:,} clip(s): {reason}')
    if split.untested_verbs:
        print(f'Verbs with no test clip: {", ".join(split.untested_verbs)}')


def _fewshot(source: Path, out: Path, overwrite: bool, **options: Any) -> None:
    tables = fewshot_split(read_clips(source), **options)
    classes = {
        side: sorted({name for clip in tables[side] for name in clip.labels})
        for side in ('base', 'novel')
    }
    _write_tables(out, tables, classes, overwrite)


def _charades(
    source: Path, out: Path, overwrite: bool, **options: Any
) -> None:
    clock = charades.make_clock(options.pop('videos'), options.pop('fps'))
    train, test, classes = (source / name for name in charades.FILES)
    split = charades.charades_fewshot(train, test, classes, clock, **options)
    _write_tables(out, split.tables, split.classes, overwrite)
    for note, count in split.notes.items():
        print(f'{count:,} {note}')


def _write_tables(
    out: Path, tables: dict, classes: dict, overwrite: bool
) -> None:
    write_split(out, tables, classes, overwrite=overwrite)
    for name, clips in tables.items():
        _describe(out / f'{name}.csv', clips)


def _describe(path: Path, clips: list[Clip]) -> None:
    sides = Counter(clip.split for clip in clips)
    counts = ', '.join(
        f'{sides[side]:,} {side}' for side in SPLITS if sides[side]
    )
    classes = {name for clip in clips for name in clip.labels}
    print(f'Wrote {path}: {counts}; {len(classes)} classes')
