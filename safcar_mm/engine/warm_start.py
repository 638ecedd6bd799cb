"""Training the box stream alone before the two streams train together."""

import math
from typing import Any

import torch
from mmaction.registry import HOOKS
from mmengine.dist import all_reduce_params, get_world_size
from mmengine.hooks import Hook

from safcar_mm.engine.optimizer import SAFCAROptimWrapperConstructor

_LOG_LINES = 10
_PIXEL_STEPS = ('LoadClipFrames', 'ColorJitter')


@HOOKS.register_module()
class BoxWarmStartHook(Hook):
    """Gives the SI pathway a head start, with no video opened.

    The video stream overfits in far fewer epochs than the box stream needs,
    and an epoch of boxes costs almost nothing. The hook uses the training
    clips and pipeline, less ``LoadClipFrames``. It does nothing
    when a run resumes or starts from a checkpoint.

    Args:
        steps: Steps of boxes alone, rounded up to whole epochs.
        min_epochs: The fewest epochs, for a large data set.
        batch_size: Clips a step, over all processes.
        optimizer: Its rate is the peak of one cycle.
    """

    def __init__(
        self,
        steps: int,
        min_epochs: int,
        batch_size: int,
        optimizer: dict,
    ) -> None:
        self.steps = steps
        self.min_epochs = min_epochs
        self.batch_size = batch_size
        self.optimizer = optimizer

    def before_train(self, runner: Any) -> None:
        if runner._has_loaded:
            return
        model = getattr(runner.model, 'module', runner.model)
        loader = self._box_loader(runner)
        epochs = max(self.min_epochs, math.ceil(self.steps / len(loader)))
        optimizer = SAFCAROptimWrapperConstructor(
            dict(optimizer=self.optimizer)
        )(model.si_head).optimizer
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer,
            self.optimizer['lr'],
            total_steps=epochs * len(loader),
            pct_start=0.05,
            cycle_momentum=False,
        )
        model.train()
        for epoch in range(epochs):
            loader.sampler.set_epoch(epoch)
            for batch in loader:
                data = model.data_preprocessor(batch, training=True)
                loss = model.box_loss(**data)
                loss.backward()
                all_reduce_params(
                    [p.grad for p in model.si_head.parameters()], op='mean'
                )
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()
            if (epoch + 1) % max(1, epochs // _LOG_LINES) == 0:
                runner.logger.info(
                    f'Box warm start [{epoch + 1}/{epochs}]  '
                    f'loss: {loss.item():.4f}'
                )

    def _box_loader(self, runner: Any) -> Any:
        config = runner.cfg.train_dataloader
        pipeline = [
            step
            for step in config.dataset.pipeline
            if step['type'] not in _PIXEL_STEPS
        ]
        return runner.build_dataloader(
            dict(
                config,
                batch_size=max(1, self.batch_size // get_world_size()),
                num_workers=0,
                persistent_workers=False,
                dataset=dict(config.dataset, pipeline=pipeline),
            ),
            seed=runner.seed,
        )
