"""``safcar-mm predict``: videos to class names and scores."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout

from tqdm import tqdm

from safcar_mm.apis.predict import VideoResult, predict_videos


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('checkpoint', help='a .pth from train, or an .onnx from deploy')
    add(
        'sources',
        nargs='+',
        metavar='VIDEO',
        help='videos or folders; for a boxes-only model, also a .tracks store',
    )
    add('--tracks', metavar='STORE', help="the videos' boxes")
    add(
        '--detector',
        nargs=2,
        metavar=('CONFIG', 'CHECKPOINT'),
        help='find the boxes with this MMDetection model',
    )
    add('--json', action='store_true', help='print JSON')
    add('--top', type=int, default=3, metavar='K', help='classes (default: 3)')
    add('--window', type=int, metavar='N', help='predict for every N frames')
    add('--step', type=int, metavar='M', help='between windows (default: N/2)')
    add('--draw', metavar='PATH', help='an .mp4, .webm or .gif, or a folder')
    add('--attention', action='store_true', help="draw the fusion's attention")
    add('--device', help='cpu, cuda or cuda:N (default: a GPU if any)')
    add('--precision', help="auto, float32 or bfloat16 (default: config's)")
    add('--overwrite', action='store_true', help='replace existing drawings')


def run(args: argparse.Namespace) -> int:
    options = vars(args)
    as_json, top = options.pop('json'), options.pop('top')
    if top < 1:
        raise ValueError(f'--top is {top}; it must be 1 or more.')
    if args.attention and not args.draw:
        raise ValueError('--attention is drawn: give --draw FILE too.')
    records, errors, stdout = [], [], sys.stdout
    # The libraries' logs must not mix with the results.
    with redirect_stdout(sys.stderr):
        for result in predict_videos(**options):
            if result.error:
                errors.append(f'{result.video}: {result.error}')
            unlike = [text for p in result.predictions for text in p.warnings]
            for warning in _one_of_each_kind(unlike):
                tqdm.write(f'{result.video}: {warning}', sys.stderr)
            for record in _records(result, top):
                if as_json:
                    records.append(record)
                elif 'top' in record:
                    tqdm.write(_line(record, args.window is not None), stdout)
    if as_json:
        print(json.dumps(records, indent=2))
    for error in errors:
        print(error, file=sys.stderr)
    return 1 if errors else 0


def _one_of_each_kind(warnings: list[str]) -> Iterable[str]:
    """A timeline's windows differ only in their figures."""
    return {tuple(text.split()[:2]): text for text in warnings}.values()


def _records(result: VideoResult, top: int) -> Iterator[dict]:
    for prediction in result.predictions:
        yield {
            'video': result.video,
            'start': prediction.start,
            'end': prediction.end,
            'top': [
                {'label': label, 'score': score}
                for label, score in prediction.top(top)
            ],
            'note': prediction.note,
            'warnings': prediction.warnings,
        }
    if result.error:
        yield {'video': result.video, 'error': result.error}


def _line(record: dict, windowed: bool) -> str:
    span = ' [{start}:{end}]'.format(**record) if windowed else ''
    classes = ['{label} {score:.3f}'.format(**best) for best in record['top']]
    note = f' ({record["note"]})' if record['note'] else ''
    return f'{record["video"]}{span}: {", ".join(classes) or "unknown"}{note}'
