"""``safcar-mm init``."""

import argparse
import shlex
from collections.abc import Sequence

from safcar_mm.apis.init import SIZES, write_config
from safcar_mm.cli.arguments import add_output

_NAMES_SHOWN = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('--tracks', required=True, metavar='STORE')
    add('--clips', required=True, metavar='CSV')
    add('--videos', metavar='DIR', help='without it, boxes alone are used')
    add(
        '--boxes-only',
        action='store_true',
        help='take only the frame sizes from --videos',
    )
    add(
        '--categories',
        nargs='*',
        metavar='NAME',
        help='tell only these categories apart (default: those that occur '
        'across the classes, such as a hand)',
    )
    add_output(parser, 'CONFIG')
    add(
        '--size',
        choices=SIZES,
        help='small (the default) keeps the backbone frozen; large trains it',
    )
    add('--backbone', metavar='NAME', help='timm.NAME or torchvision.NAME')
    add(
        '--from',
        dest='checkpoint',
        metavar='CHECKPOINT',
        help='fine-tune this model, on any classes and categories',
    )
    add(
        '--no-flip',
        dest='flip',
        action='store_false',
        help='never mirror clips, whatever the data shows',
    )
    add(
        '--no-scale-check',
        dest='check_scale',
        action='store_false',
        help='accept boxes that keep to the top left of every frame',
    )


def run(args: argparse.Namespace) -> None:
    found = write_config(**vars(args))
    print(f'Wrote {args.out}: {len(found.classes)} classes')
    if args.checkpoint:
        streams = 'video' if found.with_video else 'boxes alone'
        print(f'Fine-tunes {args.checkpoint}, a model that reads {streams}')
    print(f'Categories that the model tells apart: {_list(found.categories)}')
    if found.anonymous:
        reason = ', so that no verb is guessed from them'
        print(
            f'Kept anonymous{reason if args.categories is None else ""}: '
            f'{_list(found.anonymous)}'
        )
    for left, right in found.swapped:
        print(f'Mirroring swaps {left!r} and {right!r}')
    if found.unflipped:
        print(
            f'Never mirrored, as they differ by side: {_list(found.unflipped)}'
        )
    if not {'val', 'test'} & set(found.splits):
        print('No clip is held out; `safcar-mm split holdout` sets some aside')
    print(f'Next: safcar-mm train {shlex.quote(str(args.out))}')


def _list(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    shown = ', '.join(map(repr, names[:_NAMES_SHOWN])) or 'none'
    return f'{shown} and {more:,} more' if more > 0 else shown
