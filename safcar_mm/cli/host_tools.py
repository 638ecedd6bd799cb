"""Running MMAction2's own ``train.py`` and ``test.py``."""

import runpy
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mmengine.device import get_device

from safcar_mm.shipped_configs import find_config


def host_tool(name: str) -> Path:
    """A script in MMAction2's wheel, or in its checkout."""
    spec: Any = find_spec('mmaction')
    package = Path(spec.origin).parent
    in_wheel = package / '.mim' / 'tools' / name
    return in_wheel if in_wheel.is_file() else package.parent / 'tools' / name


def run_host_tool(command: str, argv: Sequence[str]) -> None:
    """Run the script; its config may also be the name of a shipped one."""
    tool = runpy.run_path(str(host_tool(f'{command}.py')))
    parse_args, merge_args = tool['parse_args'], tool['merge_args']

    def parse_and_find_config() -> Any:
        args = parse_args()
        args.config = find_config(args.config)
        return args

    def complete_and_merge(cfg: Any, args: Any) -> Any:
        if cfg.get('model', {}).get('type') == 'SAFCARRecognizer':
            cfg.setdefault('runner_type', 'SAFCARRunner')
        if getattr(args, 'amp', False) and get_device() == 'cpu':
            raise ValueError('--amp needs a GPU. Leave it out.')
        if getattr(args, 'auto_scale_lr', False):
            # Unless the config says otherwise, its rate is for one process.
            cfg.auto_scale_lr = {
                'base_batch_size': cfg.train_dataloader.batch_size,
                **(cfg.get('auto_scale_lr') or {}),
            }
        return merge_args(cfg, args)

    tool['main'].__globals__.update(
        parse_args=parse_and_find_config, merge_args=complete_and_merge
    )
    original, sys.argv = sys.argv, [f'safcar-mm {command}', *argv]
    try:
        tool['main']()
    finally:
        sys.argv = original
