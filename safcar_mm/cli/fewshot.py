"""``safcar-mm fewshot``."""

import argparse

from mmengine.config import Config, DictAction

from safcar_mm.apis.fewshot import run_fewshot
from safcar_mm.cli.arguments import add_output
from safcar_mm.engine.fewshot import CLASSIFIERS
from safcar_mm.shipped_configs import find_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('config', help='a config for the novel classes')
    add_output(parser, 'CHECKPOINT')
    add(
        '--base',
        metavar='CHECKPOINT',
        help="the base model; by default, the config's load_from",
    )
    add('--classifier', choices=CLASSIFIERS, default='linear')
    add('--views', type=int, default=2, help='augmented views of each clip')
    add('--shots', type=int, help='draw this many training clips a class')
    add('--draws', type=int, default=1, help='repeat over this many draws')
    add('--seed', type=int, default=0)
    add('--no-test', dest='evaluate', action='store_false', help='only fit')
    add('--cfg-options', nargs='+', action=DictAction)


def run(args: argparse.Namespace) -> None:
    options = dict(vars(args))
    cfg = Config.fromfile(find_config(options.pop('config')))
    cfg.merge_from_dict(options.pop('cfg_options') or {})
    if base := options.pop('base'):
        cfg.load_from = base
    result = run_fewshot(cfg, **options)
    print(f'Wrote {args.out}')
    for metric in result.draws[0] if result.draws else ():
        line = f'{metric}: {100 * result.mean(metric):.1f}'
        if args.draws > 1:
            margin = 100 * result.margin(metric)
            line += f' +/- {margin:.1f} (95%, {args.draws} draws)'
        print(line)
