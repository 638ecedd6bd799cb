"""``safcar-mm convert``."""

import argparse

from safcar_mm.cli.arguments import add_output
from safcar_mm.tracks.formats import FORMATS, convert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('format', choices=FORMATS)
    add(
        'inputs',
        nargs='+',
        metavar='INPUT',
        help='annotation files; mot and action-genome also take folders',
    )
    add_output(parser, 'STORE', help='e.g. boxes.tracks')
    add(
        '--videos',
        metavar='DIR',
        help="record each video's frame size, length and rate",
    )
    add(
        '--size',
        dest='size_wh',
        type=int,
        nargs=2,
        metavar=('W', 'H'),
        help='record this frame size for every video',
    )
    add(
        '--fps',
        type=float,
        metavar='N',
        help='record this frame rate for every video',
    )
    add(
        '--boxes',
        choices=('sizes', 'corners'),
        help='for mot: what the fifth and sixth columns hold',
    )


def run(args: argparse.Namespace) -> None:
    options = dict(vars(args))
    if videos := options.pop('videos'):
        # Decoders are slow to import, and most conversions need none.
        from safcar_mm.video import VideoFinder

        options['open_video'] = VideoFinder(videos).open
    store = convert(**options)
    print(
        f'Wrote {store.path}: {len(store):,} videos, {store.num_boxes:,} boxes'
    )
