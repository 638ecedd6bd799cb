"""``safcar-mm prepare``."""

import argparse
from pathlib import Path

from safcar_mm.apis.prepare import prepare_charades, prepare_something_else
from safcar_mm.cli.split import seed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sets = parser.add_subparsers(dest='name', required=True, metavar='DATASET')

    def data_set(name: str, summary: str) -> argparse.ArgumentParser:
        own = sets.add_parser(name, help=summary, description=summary)
        add = own.add_argument
        out = Path('data', name.replace('-', '_'))
        add('folders', type=Path, nargs='+', metavar='DOWNLOADS')
        add('--videos', type=Path, help='if not among the downloads')
        add('--out', type=Path, default=out, help=f'default: {out}')
        add('--overwrite', action='store_true', help='replace earlier output')
        return own

    add = data_set('something-else', 'boxes, splits and videos').add_argument
    add('--train', type=Path, help='use this compositional training list')
    add('--val', type=Path, help='use this compositional validation list')
    add = data_set('charades', 'Charades and Action Genome').add_argument
    add('--fps', type=Path, help='a video,fps table; saves opening the videos')
    add('--seed', type=seed, default=0, help='of the k-shot draws')


def run(args: argparse.Namespace) -> None:
    common = {'videos': args.videos, 'overwrite': args.overwrite}
    if args.name == 'charades':
        result = prepare_charades(
            args.folders, args.out, fps=args.fps, seed=args.seed, **common
        )
    else:
        result = prepare_something_else(
            args.folders, args.out, train=args.train, val=args.val, **common
        )
    for name in result.written:
        print(f'Wrote {args.out / name}')
    for name in result.kept:
        print(f'Kept {args.out / name}, which already exists')
    for name, missing in result.skipped.items():
        print(f'Skipped {args.out / name}; missing: {", ".join(missing)}')
    for note in result.notes:
        print(f'Note: {note}')
