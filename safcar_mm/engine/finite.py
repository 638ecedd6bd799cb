"""Ending a run whose loss is not a number."""

import math
from typing import Any

import torch
from mmengine.dist import all_reduce
from mmengine.hooks import Hook

CURE = (
    'Earlier checkpoints are kept. Check the boxes with `safcar-mm inspect`, '
    'or lower the learning rate.'
)
# Agreeing between processes waits for the GPU, so it is not done at each step.
_STEPS_BETWEEN_CHECKS = 20
# A loss scaler skips a step that overflows float16, and the next may be sound.
_OVERFLOWS_IN_A_ROW = 20


class FiniteLossHook(Hook):
    """Raises in every process once the loss of any is not finite."""

    priority = 'HIGH'

    def __init__(self) -> None:
        self._in_a_row = 0
        self._failed_step = 0

    def after_train_iter(
        self,
        runner: Any,
        batch_idx: int,
        data_batch: Any = None,
        outputs: dict | None = None,
    ) -> None:
        # The log has brought this value to the host already.
        loss = runner.message_hub.log_scalars.get('train/loss')
        finite = loss is None or math.isfinite(loss.current())
        self._in_a_row = 0 if finite else self._in_a_row + 1
        scaled = hasattr(runner.optim_wrapper, 'loss_scaler')
        limit = min(_OVERFLOWS_IN_A_ROW, runner.max_iters) if scaled else 1
        if self._in_a_row >= limit and not self._failed_step:
            self._failed_step = runner.iter + 1
        last = self.is_last_train_iter(runner)
        if last or self.every_n_train_iters(runner, _STEPS_BETWEEN_CHECKS):
            self.after_train_epoch(runner)

    def after_train_epoch(self, runner: Any) -> None:
        step = torch.tensor(self._failed_step)
        all_reduce(step, 'max')
        if step:
            raise ValueError(
                f'The loss is not finite at step {int(step)}, in epoch '
                f'{runner.epoch + 1}. {CURE}'
            )
