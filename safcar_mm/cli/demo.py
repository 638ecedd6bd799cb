"""``safcar-mm demo``: generate data, train, test and draw."""

import argparse
import shlex

from safcar_mm.cli.arguments import add_output
from safcar_mm.demo import SIZES, generate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_output(
        parser, 'DIR', default='safcar_demo', help='default: %(default)s'
    )
    add(
        '--data-only',
        action='store_true',
        help='write only videos/, tracks.csv and clips.csv',
    )
    add(
        '--size',
        choices=SIZES,
        default='full',
        help='tiny checks an installation, and is too small to learn from',
    )


def run(args: argparse.Namespace) -> None:
    out = args.out
    if args.data_only:
        generate(out, size=args.size, overwrite=args.overwrite)
        print(f'Wrote videos/, tracks.csv and clips.csv in {out}.')
        return

    from safcar_mm.apis import demo

    accuracy = demo.run_demo(out, size=args.size, overwrite=args.overwrite)
    print(
        'Top-1 on generated clips, with verb-object pairs unseen in training:'
    )
    for name, value in accuracy.items():
        print(f'  {name}  {value:6.1%}')
    print(f'Pictures: {out / demo.PICTURE}, {out / demo.ANIMATION}')
    paths = out / 'fused.pth', out / 'videos/clip000.mp4'
    command = ['safcar-mm', 'predict', *paths, '--tracks', out / demo.STORE]
    print('Next:', shlex.join(map(str, command)))
