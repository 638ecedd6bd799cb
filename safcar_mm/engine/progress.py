"""A terminal that shows only progress and warnings."""

import logging
import sys
import time
from typing import Any

from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from tqdm import tqdm

_LINES = 10
_SECONDS_BETWEEN_LINES = 10
# MMEngine warns of these on every run, and no user can act on them.
_NOISE = ('"FileClient"', '"HardDiskBackend"', 'prefix is not set in metric')


def quieten(logger: logging.Logger) -> None:
    """Keep all but warnings off the terminal, and those off its stdout."""
    for handler in logger.handlers:
        if type(handler) is logging.StreamHandler:
            handler.stream = sys.stderr
            handler.setLevel(max(handler.level, logging.WARNING))
            handler.addFilter(
                lambda record: not any(s in str(record.msg) for s in _NOISE)
            )


class Progress:
    """A bar on a terminal, and a few plain lines elsewhere.

    It shows in the main process of a runner whose config is ``quiet``.
    """

    def __init__(
        self, runner: Any, label: str, total: int, done: int = 0
    ) -> None:
        shown = runner.cfg.get('quiet') and is_main_process()
        name = runner.cfg.get('experiment_name')
        self._label = f'{name}, {label}' if name else label
        self._total, self._done = total, done
        self._bar = tqdm(
            desc=self._label,
            total=total,
            initial=done,
            unit='step',
            disable=None if shown else True,
        )
        self._plain = shown and self._bar.disable
        self._printed_at, self._printed = time.monotonic(), done

    def step(self, note: str = '') -> None:
        """Count one step."""
        self._done += 1
        self._bar.set_postfix_str(note, refresh=False)
        self._bar.update()
        finished = self._done == self._total
        if finished:
            self._bar.close()
        due = (
            self._done - self._printed >= self._total / _LINES
            and time.monotonic() - self._printed_at >= _SECONDS_BETWEEN_LINES
        )
        if self._plain and (due or finished):
            line = f'{self._label}: step {self._done}/{self._total}  {note}'
            print(line.rstrip(), file=sys.stderr, flush=True)
            self._printed_at, self._printed = time.monotonic(), self._done


class ProgressHook(Hook):
    """Shows the `Progress` of training and of testing."""

    # After the hooks that have work of their own to show before training.
    priority = 'LOW'

    def before_train(self, runner: Any) -> None:
        self._training = Progress(
            runner, 'train', runner.max_iters, runner.iter
        )

    def after_train_iter(self, runner: Any, *args: Any, **kwargs: Any) -> None:
        loss = runner.message_hub.get_scalar('train/loss').mean(20)
        self._training.step(f'epoch {runner.epoch + 1}, loss {loss:.3f}')

    def before_test_epoch(self, runner: Any) -> None:
        self._testing = Progress(runner, 'test', len(runner.test_dataloader))

    def after_test_iter(self, runner: Any, *args: Any, **kwargs: Any) -> None:
        self._testing.step()
