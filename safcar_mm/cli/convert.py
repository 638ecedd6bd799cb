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
    parser.add_argument(
        '--videos',
        metavar='DIR',
        help="record each video's frame size, length and rate",
    )
    parser.add_argument(
        '--size',
        type=int,
        nargs=2,
        metavar=('W', 'H'),
        help='record this frame size for every video',
    )
    parser.add_argument(
        '--fps',
        type=float,
        metavar='N',
        help='record this frame rate for every video',
    )
    parser.add_argument(
        '--boxes',
        choices=('sizes', 'corners'),
        help='for mot: what the fifth and sixth columns hold',
    )


def run(args: argparse.Namespace) -> None:
    open_video = None
    if args.videos:
        # Decoders are slow to import, and most conversions need none.
        from safcar_mm.video import VideoFinder

        open_video = VideoFinder(args.videos).open
    store = convert(
        args.format,
        args.inputs,
        args.out,
        overwrite=args.overwrite,
        open_video=open_video,
        size_wh=args.size,
        fps=args.fps,
        boxes=args.boxes,
    )
    print(
        f'Wrote {store.path}: {len(store):,} videos, {store.num_boxes:,} boxes'
    )
