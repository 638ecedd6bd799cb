"""Putting a resumed run on its config's schedule.

A checkpoint holds the rates of the run that it came from, which may have had
fewer epochs or another number of processes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmengine.runner import EpochBasedTrainLoop

# The loaded state was laid out for its own kernel.
_LOADED_KEYS = ('params', 'fused')


def can_replay(schedulers: Any) -> bool:
    """Whether the rates follow from the step alone, and not from scores."""
    return isinstance(schedulers, list | None) and not any(
        getattr(scheduler, 'need_val_args', False)
        for scheduler in schedulers or ()
    )


@contextmanager
def replayed(runner: Any) -> Iterator[None]:
    """Once the block has resumed, step the new schedule to where it is."""
    wrapper, loop = runner.optim_wrapper, runner.train_loop
    configured = [
        {key: value for key, value in group.items() if key not in _LOADED_KEYS}
        for group in wrapper.param_groups
    ]
    yield
    for group, settings in zip(wrapper.param_groups, configured, strict=True):
        group.update(settings)
    if isinstance(loop, EpochBasedTrainLoop):
        loop._iter = loop.epoch * len(loop.dataloader)
    schedulers = runner.param_schedulers or ()
    # Else the schedulers would warn that the optimizer has not stepped.
    wrapper._global_step = loop.iter
    for step in range(1, loop.iter + 1):
        ends_epoch = loop.epoch and step % len(loop.dataloader) == 0
        for scheduler in schedulers:
            if ends_epoch or not scheduler.by_epoch:
                scheduler.step()
