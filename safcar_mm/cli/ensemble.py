"""``safcar-mm ensemble``."""

import argparse
from collections.abc import Mapping
from pathlib import Path

from safcar_mm.evaluation.dumps import read_dump, write_dump
from safcar_mm.evaluation.ensemble import METHODS, fuse_dumps
from safcar_mm.evaluation.scores import summarise


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('dumps', nargs='+', metavar='DUMP', help='from `test --dump`')
    add('--weights', type=float, nargs='+', help='one a dump (default: equal)')
    add(
        '--method',
        choices=METHODS,
        default='mean',
        help='average probabilities (default), or their logarithms',
    )
    add('--out', type=Path, help='write the fused dump')
    add('--overwrite', action='store_true', help='replace --out')


def run(args: argparse.Namespace) -> None:
    if len(set(args.dumps)) < len(args.dumps):
        raise ValueError('a dump is given twice; use --weights to favour it')
    fused = fuse_dumps(
        {name: read_dump(name) for name in args.dumps},
        weights=args.weights,
        method=args.method,
    )
    if args.out:
        write_dump(args.out, fused, overwrite=args.overwrite)
    rows = [*fused.streams.items(), ('ensemble', fused.scores)]
    print(score_lines({k: summarise(v, fused.targets) for k, v in rows}))


def score_lines(models: Mapping[str, Mapping[str, float]]) -> str:
    """A table with one line of figures a model."""
    header = ' '.join(f'{name:>7}' for name in next(iter(models.values())))
    lines = [
        ' '.join(f'{value:7.1%}' for value in figures.values()) + f'  {name}'
        for name, figures in models.items()
    ]
    return '\n'.join([header, *lines])
