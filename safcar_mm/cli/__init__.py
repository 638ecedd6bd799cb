"""The ``safcar-mm`` command.

Each command is a module of this package with ``add_arguments(parser)`` and
``run(args)``. Only the chosen one is imported, so that a command which needs
no model starts without PyTorch.
"""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from safcar_mm.acceleration.allocator import keep_freed_memory

COMMANDS = {
    'demo': 'generate a small data set, train, test and draw',
    'convert': 'turn box annotations into a track store',
    'export': 'write a track store as CSV or COCO',
    'inspect': 'check a track store against its clips and videos',
    'prepare': 'turn the official downloads into what the configs read',
    'split': 'build a compositional or few-shot split',
    'init': 'write a config for your own data',
    'train': 'train a config',
    'test': 'test a checkpoint',
    'crossval': 'train and test every fold, and give the mean',
    'fewshot': 'fit a classifier for new classes on frozen features',
    'ensemble': 'fuse the scores of several test dumps',
    'report': 'break a test dump down by class and object',
    'detect': 'detect and track objects in videos',
    'predict': 'name the action in a video',
    'deploy': 'export a checkpoint to ONNX',
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog='safcar-mm',
        description='Action recognition from object box tracks and video.',
    )
    commands = parser.add_subparsers(required=True, metavar='COMMAND')
    parsers = {
        name: commands.add_parser(name, help=summary, description=summary)
        for name, summary in COMMANDS.items()
    }
    if not argv or argv[0] not in COMMANDS:
        parser.parse_args(argv)
    name = argv[0]
    # The process is ours here; the library leaves its callers' alone.
    keep_freed_memory()
    warnings.formatwarning = lambda message, *_, **__: f'warning: {message}\n'
    try:
        command = import_module(f'{__name__}.{name}')
        if hasattr(command, 'run_with_host_flags'):
            return command.run_with_host_flags(argv[1:]) or 0
        command.add_arguments(parsers[name])
        return command.run(parser.parse_args(argv)) or 0
    except (ValueError, OSError, ImportError) as error:
        if os.environ.get('SAFCAR_TRACEBACK'):
            raise
        print(f'safcar-mm {name}: {_cause(error)}', file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _cause(error: Exception) -> str:
    """The message, less the traceback that a data worker wraps it in."""
    return str(error).rpartition(f'\n{type(error).__name__}: ')[2].strip()
