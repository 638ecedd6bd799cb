"""Training the box stream alone before the two streams train together."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from mmaction.registry import HOOKS
from mmengine.dist import all_reduce, all_reduce_params, get_world_size
from mmengine.hooks import Hook

from safcar_mm.datasets.streams import loading_only
from safcar_mm.engine.finite import CURE
from safcar_mm.engine.optimizer import SAFCAROptimWrapperConstructor
from safcar_mm.engine.progress import Progress

_LOG_LINES = 10


@HOOKS.register_module()
@dataclass(eq=False)
class BoxWarmStartHook(Hook):
    """Gives the SI pathway a head start, with no video opened.

    The video stream overfits in far fewer epochs than the box stream needs,
    and an epoch of boxes costs almost nothing. The hook uses the training
    clips and pipeline, less the steps for pixels. It does nothing when a
    checkpoint has given the SI pathway its weights, unless for fine-tuning.

    Args:
        steps: Steps of boxes alone, rounded up to whole epochs.
        min_epochs: The fewest epochs, for a large data set.
        batch_size: Clips a step, over all processes.
        optimizer: Its rate is the peak of one cycle.
    """

    steps: int
    min_epochs: int
    batch_size: int
    optimizer: dict

    def before_train(self, runner: Any) -> None:
        model = getattr(runner.model, 'module', runner.model)
        anew = getattr(runner, 'fine_tuning', False)
        if not model.si_head or (
            model.was_loaded('si_head.encoder.') and not anew
        ):
            return
        loader = self._box_loader(runner)
        epochs = max(self.min_epochs, math.ceil(self.steps / len(loader)))
        optimizer = SAFCAROptimWrapperConstructor(
            dict(optimizer=self.optimizer)
        )(model.si_head).optimizer
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer,
            self.optimizer['lr'],
            total_steps=epochs * len(loader),
            # A rise of exactly one step would divide by zero.
            pct_start=0.05 + 1e-9,
            cycle_momentum=False,
        )
        model.train()
        losses = []
        progress = Progress(runner, 'box warm start', epochs * len(loader))
        for epoch in range(epochs):
            loader.sampler.set_epoch(epoch)
            for batch in loader:
                data = model.data_preprocessor(batch, training=True)
                loss = model.box_loss(**data)
                loss.backward()
                losses.append(loss.detach())
                all_reduce_params(
                    [p.grad for p in model.si_head.parameters()], op='mean'
                )
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()
                progress.step()
            if (epochs - 1 - epoch) % max(1, epochs // _LOG_LINES) == 0:
                _report(runner, f'{epoch + 1}/{epochs}', losses)
                losses.clear()

    def _box_loader(self, runner: Any) -> Any:
        return runner.build_dataloader(
            dict(
                loading_only({'boxes'}, runner.cfg.train_dataloader),
                batch_size=max(1, round(self.batch_size / get_world_size())),
                num_workers=0,
                persistent_workers=False,
            ),
            seed=runner.seed,
        )


def _report(runner: Any, progress: str, losses: list[torch.Tensor]) -> None:
    """Log the mean loss of all processes, which must be finite."""
    loss = torch.stack(losses).mean()
    all_reduce(loss, 'mean')
    if not loss.isfinite():
        raise ValueError(
            f"The warm start's loss is not finite by epoch {progress}. {CURE}"
        )
    runner.logger.info(f'Box warm start [{progress}]  loss: {loss:.4f}')
