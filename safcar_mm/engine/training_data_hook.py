"""Telling evaluation what the model's training data was like."""

from typing import Any

from mmaction.registry import HOOKS
from mmengine.hooks import Hook

from safcar_mm.tracks.profile import DataProfile


@HOOKS.register_module()
class TrainingDataHook(Hook):
    """Adapts test clips to the training clips, and logs how they differ."""

    _trained_on: DataProfile | None = None

    def after_load_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        self._trained_on = DataProfile.from_meta(checkpoint.get('meta', {}))

    def before_train(self, runner: Any) -> None:
        dataset = runner.train_dataloader.dataset
        self._trained_on = getattr(dataset, 'profile', None)

    def before_val(self, runner: Any) -> None:
        self._adapt(runner, runner.val_dataloader.dataset)

    def before_test(self, runner: Any) -> None:
        self._adapt(runner, runner.test_dataloader.dataset)

    def _adapt(self, runner: Any, dataset: Any) -> None:
        if self._trained_on and getattr(dataset, 'profile', None):
            for difference in dataset.adapt_to(self._trained_on):
                runner.logger.warning(f'In {dataset.ann_file}, {difference}.')
