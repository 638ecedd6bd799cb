"""``safcar-mm split``."""

import argparse
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from safcar_mm.clips.clip_list import SPLITS
from safcar_mm.clips.lists import Clip, read_clips, write_clips, write_split
from safcar_mm.clips.splits import charades
from safcar_mm.clips.splits.compositional import compositional_split
from safcar_mm.clips.splits.fewshot import SHOTS, fewshot_split
from safcar_mm.clips.splits.holdout import holdout_split


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(required=True, metavar='KIND')

    def kind(
        name: str, summary: str, split: Callable, source: str, out: str
    ) -> argparse.ArgumentParser:
        own = kinds.add_parser(name, help=summary, description=summary)
        own.set_defaults(split=split)
        own.add_argument('source', type=Path, metavar=source)
        own.add_argument('--out', type=Path, required=True, metavar=out)
        own.add_argument('--seed', type=seed, default=0, help='default: 0')
        own.add_argument('--overwrite', action='store_true')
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

    add = kind(
        'holdout',
        'hold out subjects, or a share of the videos',
        _holdout,
        'CLIPS',
        'CSV',
    ).add_argument
    add('--column', help='the column that --test looks in')
    add('--test', nargs='+', default=(), metavar='VALUE', help='test rows')
    add('--test-fraction', type=float, default=0, help='or draw this share')
    add('--val-fraction', type=float, default=0, help='of the training side')
    add('--group', default='video', help='column that draws keep together')
    add('--group-pattern', metavar='REGEX', help='the part of it that counts')

    add = kind(
        'compositional',
        'test on verb-noun pairs unseen in training',
        _compositional,
        'CLIPS',
        'CSV',
    ).add_argument
    add('--verb', default='label', help='column of verbs (default: label)')
    add('--noun', default='object', help='column of nouns (default: object)')

    own = kind(
        'fewshot',
        'base classes and k-shot novel classes',
        _fewshot,
        'CLIPS',
        'DIR',
    )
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
        'charades-fewshot',
        'the 137 base and 20 novel classes of Charades',
        _charades,
        'ANNOTATIONS_DIR',
        'DIR',
    ).add_argument
    add('--videos', type=Path, help='the videos, for their frame rates')
    add('--fps', type=Path, help='or a table with the columns video,fps')


def run(args: argparse.Namespace) -> None:
    args.split(args)


def seed(text: str) -> int:
    """An argparse type: a whole number from 0."""
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def _holdout(args: argparse.Namespace) -> None:
    clips = holdout_split(
        read_clips(args.source),
        column=args.column,
        test_values=args.test,
        test_fraction=args.test_fraction,
        val_fraction=args.val_fraction,
        group=args.group,
        group_pattern=args.group_pattern,
        seed=args.seed,
    )
    write_clips(args.out, clips, overwrite=args.overwrite)
    _describe(args.out, clips)


def _compositional(args: argparse.Namespace) -> None:
    split = compositional_split(
        read_clips(args.source), verb=args.verb, noun=args.noun, seed=args.seed
    )
    write_clips(args.out, split.clips, overwrite=args.overwrite)
    _describe(args.out, split.clips)
    train, test = split.pairs['train'], split.pairs['test']
    print(
        f'Verb-noun pairs: {len(train):,} in train, {len(test):,} in test, '
        f'{len(train & test)} on both sides'
    )
    for reason, count in split.left_out.items():
        print(f'Left out {count:,} clip(s): {reason}')
    if split.untested_verbs:
        print(f'Verbs with no test clip: {", ".join(split.untested_verbs)}')


def _fewshot(args: argparse.Namespace) -> None:
    tables = fewshot_split(
        read_clips(args.source),
        novel=args.novel,
        num_novel=args.num_novel,
        shots=args.shots,
        test_fraction=args.test_fraction,
        seed=args.seed,
    )
    classes = {
        side: sorted({name for clip in tables[side] for name in clip.labels})
        for side in ('base', 'novel')
    }
    _write_tables(args, tables, classes)


def _charades(args: argparse.Namespace) -> None:
    split = charades.charades_fewshot(
        args.source / charades.TRAIN_FILE,
        args.source / charades.TEST_FILE,
        args.source / charades.CLASSES_FILE,
        charades.make_clock(videos=args.videos, fps=args.fps),
        shots=args.shots,
        seed=args.seed,
    )
    _write_tables(args, split.tables, split.classes)
    for note, count in split.notes.items():
        print(f'{count:,} {note}')


def _write_tables(
    args: argparse.Namespace,
    tables: dict[str, list[Clip]],
    classes: dict[str, list[str]],
) -> None:
    write_split(args.out, tables, classes, overwrite=args.overwrite)
    for name, clips in tables.items():
        _describe(args.out / f'{name}.csv', clips)


def _describe(path: Path, clips: list[Clip]) -> None:
    sides = Counter(clip.split for clip in clips)
    counts = ', '.join(
        f'{sides[side]:,} {side}' for side in SPLITS if sides[side]
    )
    classes = {name for clip in clips for name in clip.labels}
    print(f'Wrote {path}: {counts}; {len(classes)} classes')
