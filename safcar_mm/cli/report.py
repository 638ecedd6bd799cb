"""``safcar-mm report``."""

import argparse
from pathlib import Path

from safcar_mm.apis.report import object_groupings
from safcar_mm.cli.ensemble import score_lines
from safcar_mm.cli.split import seed
from safcar_mm.evaluation.dumps import read_dump
from safcar_mm.evaluation.report import Estimate, build_report, write_report

_ROWS_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('dump', type=Path, help='from `test --dump` or `ensemble`')
    add('--clips', type=Path, help='the tested clip list, for its objects')
    add('--train-clips', type=Path, help='if --clips lacks the training rows')
    add('--verb', default='label', help='column of verbs (default: label)')
    add('--noun', default='object', help='column of objects (default: object)')
    add('--resamples', type=int, default=1000, help='default: 1000')
    add('--seed', type=seed, default=0, help='default: 0')
    add('--out', type=Path, metavar='DIR', help='for tables and the plot')
    add('--overwrite', action='store_true', help='replace files in --out')


def run(args: argparse.Namespace) -> None:
    if args.train_clips and not args.clips:
        raise ValueError('--train-clips needs --clips, the tested clip list')
    dump = read_dump(args.dump)
    groupings = args.clips and object_groupings(
        dump, args.clips, args.train_clips, verb=args.verb, noun=args.noun
    )
    report = build_report(
        dump, groupings, resamples=args.resamples, seed=args.seed
    )
    for section, estimates in report.sections.items():
        _print_section(section, estimates)
    if report.streams:
        print(score_lines(report.streams))
    if args.out:
        paths = write_report(args.out, report, dump, overwrite=args.overwrite)
        print(f'Wrote {", ".join(p.name for p in paths)} in {args.out}')


def _print_section(title: str, estimates: dict[str, Estimate]) -> None:
    rows = [row for row in estimates.items() if row[1].score is not None]
    if len(rows) > _ROWS_SHOWN:
        # The groups that cost the most clips come first.
        rows.sort(key=lambda row: row[1].clips * ((row[1].score or 0) - 1))
        title += f' (the {_ROWS_SHOWN} of {len(rows):,} with the most errors)'
    print(f'{"score":>6} {"95% interval":>14} {"clips":>7}  {title}')
    for name, one in rows[:_ROWS_SHOWN]:
        interval = '' if one.low is None else f'{one.low:.1%} - {one.high:.1%}'
        print(f'{one.score:6.1%} {interval:>14} {one.clips:7,}  {name}')
    print()
