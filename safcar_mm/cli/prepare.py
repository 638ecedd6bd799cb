"""``safcar-mm prepare``."""

import argparse
from collections.abc import Callable
from pathlib import Path

from safcar_mm.apis.prepare import prepare_charades, prepare_something_else
from safcar_mm.cli.arguments import add_output, seed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sets = parser.add_subparsers(required=True, metavar='DATASET')

    def data_set(name: str, summary: str, prepare: Callable) -> Callable:
        own = sets.add_parser(name, help=summary, description=summary)
        own.set_defaults(prepare=prepare)
        add = own.add_argument
        out = Path('data', name.replace('-', '_'))
        add('folders', type=Path, nargs='+', metavar='DOWNLOADS')
        add('--videos', type=Path, help='if not among the downloads')
        add_output(own, 'DIR', default=out, help=f'default: {out}')
        return add

    add = data_set(
        'something-else', 'boxes, splits and videos', prepare_something_else
    )
    add('--train', type=Path, help='use this compositional training list')
    add('--val', type=Path, help='use this compositional validation list')
    add = data_set('charades', 'Charades and Action Genome', prepare_charades)
    add('--fps', type=Path, help='a video,fps table; saves opening the videos')
    add('--seed', type=seed, default=0, help='of the k-shot draws')


def run(args: argparse.Namespace) -> None:
    options = dict(vars(args))
    result = options.pop('prepare')(**options)
    for name in result.written:
        print(f'Wrote {args.out / name}')
    for name in result.kept:
        print(f'Kept {args.out / name}, which already exists')
    for name, missing in result.skipped.items():
        print(f'Skipped {args.out / name}; missing: {", ".join(missing)}')
    for note in result.notes:
        print(f'Note: {note}')
