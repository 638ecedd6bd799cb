#!/usr/bin/env python
"""Time one case against its baseline: ``benchmark.py CASE [--json]``."""

import argparse
import json
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.timing import Options, describe_machine

# Case name to the module and function in ``benchmarks/`` that run it.
CASES = {
    'train-tsm': 'runner.train_tsm',
    'test-tsm': 'runner.test_tsm',
    'train-slowfast': 'runner.train_slowfast',
    'test-slowfast': 'runner.test_slowfast',
    'overhead': 'steps.overhead',
    'train-boxes': 'steps.train_boxes',
    'video-loading': 'loading.video_loading',
    'store-open': 'store_open.store_open',
    'convert': 'convert.convert',
    'fewshot': 'fewshot.fewshot',
    'detect': 'detect.detect',
    'predict': 'inference.predict',
    'deploy': 'inference.deploy',
    'winograd-predict': 'pieces.winograd_predict',
    'winograd-detect': 'pieces.winograd_detect',
    'roi-align': 'pieces.roi_align',
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('case', choices=CASES)
    parser.add_argument('--json', action='store_true', help='print JSON')
    parser.add_argument('--rounds', type=int, default=3, help='timed rounds')
    parser.add_argument(
        '--scale', type=float, default=1.0, help="multiplies the case's size"
    )
    parser.add_argument('--config', help='config, for cases that take one')
    parser.add_argument('--checkpoint', help='trained weights for --config')
    args = parser.parse_args()

    module, function = CASES[args.case].split('.')
    case = getattr(import_module(f'benchmarks.{module}'), function)
    with tempfile.TemporaryDirectory(prefix='safcar-benchmark-') as scratch:
        options = Options(
            Path(scratch),
            args.rounds,
            args.scale,
            args.config,
            args.checkpoint,
        )
        result = {'case': args.case, **case(options), **describe_machine()}
    print(json.dumps(result, indent=None if args.json else 2))


if __name__ == '__main__':
    main()
