"""``safcar-mm convert``."""

import argparse

from safcar_mm.tracks.formats import FORMATS, convert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('format', choices=FORMATS)
    parser.add_argument(
        'inputs',
        nargs='+',
        metavar='INPUT',
        help='annotation files; mot and action-genome also take folders',
    )
    parser.add_argument(
        '--out', required=True, metavar='STORE', help='e.g. boxes.tracks'
    )
    parser.add_argument(
        '--overwrite', action='store_true', help='replace an existing store'
    )


def run(args: argparse.Namespace) -> None:
    store = convert(
        args.format, args.inputs, args.out, overwrite=args.overwrite
    )
    print(
        f'Wrote {store.path}: {len(store):,} videos, {store.num_boxes:,} boxes'
    )
