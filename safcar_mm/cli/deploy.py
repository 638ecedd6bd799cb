"""``safcar-mm deploy``: a checkpoint to an ONNX model."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('checkpoint', help='a .pth from train')
    add('--out', required=True, metavar='MODEL.onnx')
    add(
        '--int8',
        action='store_true',
        help='quantise the backbone',
    )
    add(
        '--calibration-clips',
        type=int,
        default=64,
        metavar='N',
        help='training clips for --int8 on a CNN (default: %(default)s)',
    )
    add(
        '--evaluate',
        action='store_true',
        help='then score PyTorch and ONNX on the test clips',
    )
    add('--config', help="where the clips are (default: the checkpoint's)")
    add('--overwrite', action='store_true', help='replace an existing model')


def run(args: argparse.Namespace) -> None:
    from safcar_mm.apis.deploy import deploy_model, evaluate_deployment

    options = vars(args)
    evaluate = options.pop('evaluate')
    difference = deploy_model(**options)
    print(
        f'Wrote {args.out} ({Path(args.out).stat().st_size / 1e6:.1f} MB). In '
        f"float32, its logits are within {difference:.1e} of PyTorch's."
    )
    if evaluate:
        sides = evaluate_deployment(
            args.checkpoint, args.out, config=args.config
        )
        for side, figures in sides.items():
            cells = [f'{name} {value:.2%}' for name, value in figures.items()]
            print(f'{side:8}', *cells, sep='  ')
    elif args.int8:
        print('To measure what int8 costs in accuracy, add --evaluate.')
