"""MMEngine's runner, on CPUs too, and careful with what is on disk."""

import os
import re
from pathlib import Path
from typing import Any

import torch
from mmaction.registry import RUNNERS
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.dist import is_distributed, master_only
from mmengine.model import MMDistributedDataParallel
from mmengine.runner import Runner
from torch import nn

from safcar_mm.compat.allocator import keep_freed_memory
from safcar_mm.tracks.files import whole_file

_CHECKPOINT_NAME = re.compile(r'(?:epoch|iter)_(\d+)\.pth')
_OVERWRITE = 'pass --cfg-options overwrite=True'


@RUNNERS.register_module()
class SAFCARRunner(Runner):
    """The runner of the shipped configs.

    Beyond MMEngine's, it distributes over CPUs with Gloo, writes checkpoints
    whole or not at all, resumes from the last whole one, and replaces no
    earlier result unless the config has ``overwrite=True``.
    """

    _resume: bool
    _load_from: str | None

    def setup_env(self, env_cfg: dict) -> None:
        if get_device() == 'cpu':
            keep_freed_memory()
            if self.launcher == 'pytorch' and not is_distributed():
                # MMEngine would select a GPU first, whatever the backend.
                torch.distributed.init_process_group('gloo')
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: Any, model: nn.Module) -> Any:
        if not self.distributed or get_device() != 'cpu':
            return super().wrap_model(model_wrapper_cfg, model)
        return MMDistributedDataParallel(
            module=model,
            broadcast_buffers=False,
            find_unused_parameters=self.cfg.get(
                'find_unused_parameters', False
            ),
        )

    @staticmethod
    def build_dataloader(dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(dataloader, dict):
            dataloader = _fit_to_machine(dataloader)
        return Runner.build_dataloader(dataloader, *args, **kwargs)

    def train(self) -> nn.Module:
        earlier = checkpoints_in(self.work_dir)
        if self._resume and self._load_from is None:
            if earlier:
                self._load_from = str(earlier[-1])
            else:
                # A bare --resume has cleared the weights to start from.
                self._resume = False
                self._load_from = self._configured_load_from()
        elif earlier and not self._resume:
            self._clear(earlier)
        return super().train()

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        try:
            super().resume(filename, *args, **kwargs)
        except ValueError as error:
            if 'parameter group' not in str(error):
                raise
            raise ValueError(
                f'{filename} was trained with another model or optimizer than '
                "this config's. Resume with the config that its run saved, as "
                'vis_data/config.py in the dated folder beside it.'
            ) from error

    def test(self) -> dict:
        evaluators = self._test_evaluator
        for metric in evaluators if isinstance(evaluators, list) else []:
            dump = isinstance(metric, dict) and metric.get('out_file_path')
            if dump and Path(dump).exists() and not self.cfg.get('overwrite'):
                raise FileExistsError(
                    f'{dump} exists. Choose another --dump, or {_OVERWRITE}.'
                )
        return super().test()

    @master_only
    def save_checkpoint(
        self, out_dir: str, filename: str, *args: Any, **kwargs: Any
    ) -> None:
        if '://' in out_dir:
            super().save_checkpoint(out_dir, filename, *args, **kwargs)
            return
        with whole_file(Path(out_dir, filename), overwrite=True) as partial:
            super().save_checkpoint(
                str(partial.parent), partial.name, *args, **kwargs
            )

    def _init_model_weights(self) -> None:
        # Resuming replaces every weight: do not fetch the pretrained ones.
        if not self._resume:
            super()._init_model_weights()

    def _configured_load_from(self) -> str | None:
        if not self.cfg.filename:
            return None
        return Config.fromfile(self.cfg.filename).get('load_from')

    def _clear(self, earlier: list[Path]) -> None:
        if not self.cfg.get('overwrite'):
            raise FileExistsError(
                f'{self.work_dir} already holds {earlier[-1].name}. Pass '
                f'--resume, choose another --work-dir, or {_OVERWRITE}.'
            )
        # A later --resume must not find the run that this one replaces.
        for path in earlier:
            if path.resolve() != Path(self._load_from or '').resolve():
                path.unlink(missing_ok=True)


def checkpoints_in(work_dir: str | Path) -> list[Path]:
    """The periodic checkpoints of a run, earliest first."""
    numbered = [
        (int(match[1]), path)
        for path in Path(work_dir).glob('*.pth')
        if (match := _CHECKPOINT_NAME.fullmatch(path.name))
    ]
    return [path for _, path in sorted(numbered)]


def _fit_to_machine(dataloader: dict) -> dict:
    """Pin memory only for a GPU, and start no more workers than can run."""
    cores = (
        len(os.sched_getaffinity(0))
        if hasattr(os, 'sched_getaffinity')
        else os.cpu_count() or 1
    )
    workers = min(dataloader.get('num_workers', 0), cores)
    return {
        'pin_memory': get_device() == 'cuda',
        **dataloader,
        'num_workers': workers,
        'persistent_workers': bool(
            workers and dataloader.get('persistent_workers')
        ),
    }
