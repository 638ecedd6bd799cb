"""``safcar-mm crossval``."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict

from mmengine.config import Config, DictAction

from safcar_mm.apis.crossval import CrossValidation, Fold, cross_validate
from safcar_mm.clips.splits.folds import FOLDS
from safcar_mm.evaluation.headline import TITLES, by_head, describe
from safcar_mm.shipped_configs import find_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('config')
    add('--column', metavar='NAME', help='hold out each of its values in turn')
    add('--folds', type=int, metavar='K', help=f'or draw K (default: {FOLDS})')
    add('--group', metavar='NAME', help='column that draws keep together')
    add('--group-pattern', metavar='REGEX', help='the part of it that counts')
    add('--noun', metavar='COLUMN', help='draw compositional splits by this')
    add('--seeds', type=int, default=1, metavar='N', help='runs a fold')
    add('--work-dir', metavar='DIR', help='default: work_dirs/CONFIG/crossval')
    add('--json', action='store_true', help='print one JSON object')
    add('--cfg-options', nargs='+', action=DictAction)


def run(args: argparse.Namespace) -> None:
    options = dict(vars(args))
    cfg = Config.fromfile(find_config(options.pop('config')))
    cfg.merge_from_dict(options.pop('cfg_options') or {})
    as_json = options.pop('json')
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        result = cross_validate(cfg, on_fold=_print_fold, **options)
        _print_means(result, args)
    if as_json:
        summary = {
            'mean': {name: result.mean(name) for name in result.metrics},
            'margin': {name: result.margin(name) for name in result.metrics},
        }
        print(json.dumps(summary | asdict(result)))


def _print_fold(fold: Fold) -> None:
    counts = ', '.join(
        f'{count:,} {side.replace("_", " ")}'
        for side, count in fold.clips.items()
        if count
    )
    heads = by_head(fold.scores)
    print(f'Fold {fold.name} ({counts}): {describe(heads.pop(""))}')
    for head, scores in heads.items():
        print(f'  {head} head: {describe(scores)}')
    print(f'  in {fold.folder}', flush=True)


def _print_means(result: CrossValidation, args: argparse.Namespace) -> None:
    means = by_head({name: result.mean(name) for name in result.metrics})
    margins = by_head({name: result.margin(name) for name in result.metrics})
    for head, scores in means.items():
        figures = ', '.join(
            f'{TITLES[name]} {mean:.1%} +/- {100 * margins[head][name]:.1f}'
            for name, mean in scores.items()
        )
        print(f'  {head} head: {figures}' if head else f'Mean: {figures}')
    seeds = f', each the mean of {args.seeds} seeds' if args.seeds > 1 else ''
    print(f'The 95% intervals are over {len(result.folds)} folds{seeds}.')
    if args.noun:
        print('These folds share test clips, so new data would vary more.')
    if result.test_rows:
        print(f'The {result.test_rows:,} rows marked test took no part.')
