"""``safcar-mm init``."""

import argparse
import shlex
from collections.abc import Sequence

from safcar_mm.apis.init import SIZES, write_config

_NAMES_SHOWN = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--tracks', required=True, metavar='STORE')
    parser.add_argument('--clips', required=True, metavar='CSV')
    parser.add_argument(
        '--videos', metavar='DIR', help='without it, boxes alone are used'
    )
    parser.add_argument(
        '--boxes-only',
        action='store_true',
        help='take only the frame sizes from --videos',
    )
    parser.add_argument(
        '--categories',
        nargs='*',
        metavar='NAME',
        help='tell only these categories apart (default: those that occur '
        'across the classes, such as a hand)',
    )
    parser.add_argument('--out', required=True, metavar='CONFIG')
    parser.add_argument(
        '--size',
        choices=SIZES,
        default='small',
        help='small: ResNet-18 at 112 pixels; large: ResNet-50 at 224',
    )
    parser.add_argument(
        '--no-flip',
        action='store_true',
        help='never mirror clips, whatever the data shows',
    )
    parser.add_argument(
        '--no-scale-check',
        action='store_true',
        help='accept boxes that keep to the top left of every frame',
    )
    parser.add_argument('--overwrite', action='store_true')


def run(args: argparse.Namespace) -> None:
    found = write_config(
        args.out,
        tracks=args.tracks,
        clips=args.clips,
        videos=args.videos,
        boxes_only=args.boxes_only,
        categories=args.categories,
        size=args.size,
        flip=not args.no_flip,
        check_scale=not args.no_scale_check,
        overwrite=args.overwrite,
    )
    print(f'Wrote {args.out}: {len(found.classes)} classes')
    print(f'Categories that the model tells apart: {_list(found.categories)}')
    if found.anonymous:
        reason = ', so that no verb is guessed from them'
        print(
            f'Kept anonymous{reason if args.categories is None else ""}: '
            f'{_list(found.anonymous)}'
        )
    if not args.no_flip:
        for left, right in found.swapped:
            print(f'Mirroring swaps {left!r} and {right!r}')
        if found.unflipped:
            print(
                'Never mirrored, as they differ by side: '
                f'{_list(found.unflipped)}'
            )
    if not {'val', 'test'} & set(found.splits):
        print('No clip is held out; `safcar-mm split holdout` sets some aside')
    print(f'Next: safcar-mm train {shlex.quote(args.out)}')


def _list(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    shown = ', '.join(map(repr, names[:_NAMES_SHOWN])) or 'none'
    return f'{shown} and {more:,} more' if more > 0 else shown
