"""Arguments that several commands share."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any


def add_output(parser: ArgumentParser, metavar: str, **options: Any) -> None:
    """``--overwrite`` and ``--out``, which is required or has a default."""
    options.update(metavar=metavar, required='default' not in options)
    parser.add_argument('--out', type=Path, **options)
    parser.add_argument(
        '--overwrite', action='store_true', help='replace earlier output'
    )


def seed(text: str) -> int:
    """An argparse type: a whole number from 0."""
    if int(text) < 0:
        raise ValueError(text)
    return int(text)
