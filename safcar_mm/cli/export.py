"""``safcar-mm export``."""

import argparse

from safcar_mm.apis.export import export_coco, export_csv
from safcar_mm.cli.arguments import add_output

_COCO_OPTIONS = ('clips', 'split', 'videos', 'stride', 'hand_object')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('store', metavar='STORE')
    parser.add_argument('--format', required=True, choices=('csv', 'coco'))
    add_output(parser, 'FILE')
    add = parser.add_argument_group(
        'coco, for fine-tuning a detector', argument_default=argparse.SUPPRESS
    ).add_argument
    add('--clips', metavar='TABLE', help='clip list to export (required)')
    add('--split', help='its split to export (default: train)')
    add('--videos', metavar='DIR', help='also write the frames, as JPEGs')
    add('--stride', type=int, metavar='N', help='every Nth annotated frame')
    add(
        '--hand-object',
        action='store_true',
        help='merge every category but "hand" into "object"',
    )


def run(args: argparse.Namespace) -> None:
    options = {k: v for k, v in vars(args).items() if k in _COCO_OPTIONS}
    if args.format == 'csv':
        if options:
            flag = next(iter(options)).replace('_', '-')
            raise ValueError(f'--{flag} is for --format coco; leave it out')
        counts = export_csv(args.store, args.out, overwrite=args.overwrite)
    elif 'clips' not in options:
        raise ValueError(
            '--format coco needs --clips TABLE, so that held-out videos stay '
            "out of the detector's training data"
        )
    else:
        counts = export_coco(
            args.store, args.out, overwrite=args.overwrite, **options
        )
    parts = [f'{count:,} {what}' for what, count in counts.items() if count]
    print(f'Wrote {args.out}: {", ".join(parts) or "no boxes"}')
