"""``safcar-mm fewshot``."""

import argparse

from mmengine.config import Config, DictAction

from safcar_mm.apis.fewshot import run_fewshot
from safcar_mm.engine.fewshot import CLASSIFIERS
from safcar_mm.shipped_configs import find_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', help='a config for the novel classes')
    parser.add_argument('--out', required=True, metavar='CHECKPOINT')
    parser.add_argument(
        '--base',
        metavar='CHECKPOINT',
        help="the base model; by default, the config's load_from",
    )
    parser.add_argument('--classifier', choices=CLASSIFIERS, default='linear')
    parser.add_argument(
        '--views', type=int, default=2, help='augmented views of each clip'
    )
    parser.add_argument(
        '--shots', type=int, help='draw this many training clips a class'
    )
    parser.add_argument(
        '--draws', type=int, default=1, help='repeat over this many draws'
    )
    parser.add_argument('--seed', type=int, default=0)
    parser.add_argument('--no-test', action='store_true', help='only fit')
    parser.add_argument('--overwrite', action='store_true')
    parser.add_argument('--cfg-options', nargs='+', action=DictAction)


def run(args: argparse.Namespace) -> None:
    cfg = Config.fromfile(find_config(args.config))
    cfg.merge_from_dict(args.cfg_options or {})
    if args.base:
        cfg.load_from = args.base
    result = run_fewshot(
        cfg,
        args.out,
        classifier=args.classifier,
        views=args.views,
        shots=args.shots,
        draws=args.draws,
        seed=args.seed,
        evaluate=not args.no_test,
        overwrite=args.overwrite,
    )
    print(f'Wrote {args.out}')
    for metric in result.draws[0] if result.draws else ():
        line = f'{metric}: {100 * result.mean(metric):.1f}'
        if args.draws > 1:
            margin = 100 * result.margin(metric)
            line += f' +/- {margin:.1f} (95%, {args.draws} draws)'
        print(line)
