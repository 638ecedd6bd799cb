"""``safcar-mm init``."""

import argparse
import shlex

from safcar_mm.apis.init import SIZES, write_config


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
        help='tell only these categories apart. To recognise verbs on new '
        'objects, name the actors alone, such as hand',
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
        help='never mirror clips: for classes that differ by side without '
        'saying "left" or "right"',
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
        overwrite=args.overwrite,
    )
    print(
        f'Wrote {args.out}: {len(found.classes)} classes, '
        f'{len(found.categories)} box categories'
    )
    if not args.no_flip:
        for left, right in found.swapped:
            print(f'A flip swaps {left!r} and {right!r}')
        for name in found.unflipped:
            print(f'{name!r} names a side and has no twin: it is not flipped')
    if not {'val', 'test'} & set(found.splits):
        print('No clip is held out; `safcar-mm split holdout` sets some aside')
    print(f'Next: safcar-mm train {shlex.quote(args.out)}')
