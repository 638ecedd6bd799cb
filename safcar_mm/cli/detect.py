"""``safcar-mm detect``: videos to a track store."""

import argparse
import sys

from safcar_mm.apis.detect import detect_videos
from safcar_mm.cli.arguments import add_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'After an interruption, the same command resumes.'
    add = parser.add_argument
    add('config', help='MMDetection config: a path, a name or mmdet::PATH')
    add('checkpoint', help="the detector's weights")
    add('videos', help='a video, a folder of frames, or a folder of either')
    add_output(parser, 'STORE', help='the track store to write')
    add('--clips', help='only the videos that this clip table names')
    add('--split', help='only this split of --clips')
    add('--classes', nargs='+', help='classes to keep (default: all)')
    add(
        '--score-threshold',
        type=float,
        default=0.5,
        help='the score that starts a track (default: %(default)s)',
    )
    add(
        '--stride',
        type=int,
        default=1,
        help='detect in every Nth frame and interpolate the others',
    )
    add('--batch-size', type=int, help='frames at a time (default: by size)')
    add(
        '--precision',
        default='auto',
        help='float32, bfloat16, or auto (default): bfloat16 where native',
    )
    add(
        '--devices',
        nargs='+',
        default=(),
        metavar='DEVICE',
        help='one process for each, such as cuda:0 cuda:1, or cpu cpu',
    )
    add(
        '--shard',
        type=int,
        nargs=2,
        metavar=('I', 'N'),
        help='do only share I of N, from 0; a last run without it gathers',
    )


def run(args: argparse.Namespace) -> int:
    result = detect_videos(**vars(args))
    print(f'Videos detected: {result.detected}; resumed: {result.resumed}.')
    if result.store is not None:
        print(f'Wrote {args.out}.')
    elif args.shard:
        print('When every shard is done, run without --shard to gather them.')
    for video, fault in result.failures.items():
        print(f'{video}: {fault}', file=sys.stderr)
    if result.failures:
        print(
            f'Videos left out: {len(result.failures)}. Once they are mended, '
            'the same command with --overwrite does only those.',
            file=sys.stderr,
        )
    return 1 if result.failures else 0
