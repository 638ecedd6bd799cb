"""Saving often enough, and deleting only what a newer checkpoint replaces."""

import re
import time
from pathlib import Path
from typing import Any

import torch
from mmengine import fileio
from mmengine.dist import broadcast, is_main_process
from mmengine.hooks import CheckpointHook

_STOCK_NAMES = ('epoch_{}.pth', 'iter_{}.pth')


class SafeCheckpointHook(CheckpointHook):
    """What ``SAFCARRunner`` builds in place of MMEngine's ``CheckpointHook``.

    Args:
        spare_seconds: An epoch that ends this long after the last checkpoint
            is saved whatever the ``interval``. The next checkpoint replaces
            such a spare one.
        max_keep_ckpts: How many of the others to keep; all, if not positive.
        **kwargs: Those of ``CheckpointHook``.

    Attributes:
        replaced: Checkpoints of an earlier run, to delete once this run has
            one of its own.
    """

    def __init__(
        self,
        spare_seconds: float = 30,
        max_keep_ckpts: int = -1,
        **kwargs: Any,
    ) -> None:
        # MMEngine would delete the oldest before it has saved the newest.
        super().__init__(**kwargs)
        self.spare_seconds = spare_seconds
        self.replaced: list[str] = []
        self._keep = max(max_keep_ckpts, 0)
        self._out_root = self.out_dir
        self._saved_at = time.monotonic()

    def folder(self, work_dir: str) -> str:
        """Where the checkpoints go, by MMEngine's rule."""
        if self._out_root in (None, work_dir):
            return work_dir
        return self._join(self._out_root, Path(work_dir).name)

    def saved(self, work_dir: str) -> list[str]:
        """The periodic checkpoints that are there already, earliest first."""
        folder, backend = self.folder(work_dir), self.backend_args
        if not fileio.isdir(folder, backend_args=backend):
            return []
        names = fileio.list_dir_or_file(
            folder,
            list_dir=False,
            recursive='/' in self.filename_tmpl,
            backend_args=backend,
        )
        steps = {
            name: step
            for name in names
            for step in (0, *map(int, re.findall('[0-9]+', name)))
            for template in (self.filename_tmpl, *_STOCK_NAMES)
            if template.format(step) == name
        }
        ordered = sorted(steps, key=steps.__getitem__)
        return [self._join(folder, name) for name in ordered]

    def before_train(self, runner: Any) -> None:
        if not runner._resume:
            # Runners that start within one second share a message hub.
            runner.message_hub.update_info('keep_ckpt_ids', [])
        super().before_train(runner)

    def after_train_epoch(self, runner: Any) -> None:
        super().after_train_epoch(runner)
        if not (self.by_epoch and self.save_last):
            return
        # One clock decides for all processes.
        waited = torch.tensor(time.monotonic() - self._saved_at)
        broadcast(waited)
        step = runner.epoch + 1
        if waited >= self.spare_seconds and self.last_ckpt != self._path(step):
            meta = dict(epoch=step, iter=runner.iter)
            self._save_checkpoint_with_step(runner, step, meta, spare=True)

    def _save_checkpoint_with_step(
        self, runner: Any, step: int, meta: dict, spare: bool = False
    ) -> None:
        # The message hub is saved too, so a resumed run knows its own files.
        hub = runner.message_hub
        before = hub.get_info('keep_ckpt_ids', [])
        kept = before if spare else sorted({*before, step})[-self._keep :]
        stale = {*before, hub.get_info('spare_ckpt_id', step)} - {*kept}
        hub.update_info('keep_ckpt_ids', kept)
        hub.update_info('spare_ckpt_id', step)
        super()._save_checkpoint_with_step(runner, step, meta)
        self._saved_at = time.monotonic()
        paths = {*self.replaced, *map(self._path, stale)} - {self.last_ckpt}
        self.replaced = []
        for path in paths if is_main_process() else ():
            if self.file_backend.isfile(path):
                self.file_backend.remove(path)

    def _path(self, step: int) -> str:
        return self._join(self.out_dir, self.filename_tmpl.format(step))

    def _join(self, folder: Any, name: str) -> str:
        return str(
            fileio.join_path(folder, name, backend_args=self.backend_args)
        )
