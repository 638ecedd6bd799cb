"""``safcar-mm inspect``."""

import argparse
import json
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from safcar_mm.cli.arguments import add_output
from safcar_mm.clips.checks.inspection import inspect_data
from safcar_mm.clips.lists import read_clips
from safcar_mm.clips.problems import Inspection
from safcar_mm.clips.resolving import stored_ids
from safcar_mm.tracks import TrackStore
from safcar_mm.video import VideoFinder

_NAMES_SHOWN = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('store', type=Path, help='the track store')
    add('--clips', type=Path, help='clip list to check it against')
    add('--classes', type=Path, help='class list for --clips')
    add('--videos', type=Path, help='folder of videos or of frame folders')
    add('--json', action='store_true', help='print JSON')
    add('--draw', metavar='VIDEO_ID', help='draw the boxes of one video')
    add_output(parser, 'FILE', default=None, help='where --draw writes')


def run(args: argparse.Namespace) -> int:
    store = TrackStore(args.store)
    if args.draw is not None or args.out:
        _draw(store, args)
        return 0
    found = inspect_data(
        store,
        read_clips(args.clips, args.classes) if args.clips else None,
        VideoFinder(args.videos) if args.videos else None,
    )
    print(json.dumps(asdict(found), indent=2) if args.json else _text(found))
    return 1 if found.errors else 0


def _draw(store: TrackStore, args: argparse.Namespace) -> None:
    from safcar_mm.visualization import draw_video

    if args.draw is None or not (args.videos and args.out):
        raise ValueError(
            'to draw, give --draw VIDEO_ID --videos DIR --out FILE'
        )
    (name,) = stored_ids(store, [args.draw])
    if name not in store:
        raise ValueError(
            f'{store.path} has no video {args.draw!r}; give one of its ids, '
            f'such as {next(iter(store), None)!r}'
        )
    video = VideoFinder(args.videos).open(name)
    draw_video(video, store[name], args.out, overwrite=args.overwrite)
    print(f'Wrote {args.out}')


def _text(found: Inspection) -> str:
    lines = []
    for name, value in found.counts.items():
        if isinstance(value, dict):
            shown = islice(value.items(), _NAMES_SHOWN)
            text = ', '.join(f'{key} {count:,}' for key, count in shown)
            text += ', ...' if len(value) > _NAMES_SHOWN else ''
        else:
            text = f'{value:,}'
        lines.append(f'{name.replace("_", " "):<24}{text or "none"}')
    lines.append('')
    for kind, problem in found.problems.items():
        lines += [f'{problem.severity}: {kind}', f'  {problem}']
    warnings = len(found.problems) - found.errors
    lines.append(f'{found.errors} error(s), {warnings} warning(s)')
    return '\n'.join(lines)
