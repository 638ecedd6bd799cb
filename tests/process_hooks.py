"""Hooks that the distributed tests' configs import into each process."""

import numpy as np
import torch
from mmaction.registry import HOOKS
from mmengine.hooks import Hook


@HOOKS.register_module()
class RecordProcess(Hook):
    def before_run(self, runner):
        self.draws = dict(
            numpy_draw=np.random.random(), torch_draw=torch.rand(()).item()
        )

    def after_train(self, runner):
        torch.save(
            dict(self.draws, weights=runner.model.state_dict()),
            f'{runner.work_dir}/{runner.rank}.pt',
        )


@HOOKS.register_module()
class SpoilLastProcess(Hook):
    """Makes the last step's loss NaN, in one process only."""

    def before_train_iter(self, runner, **_):
        if runner.rank == 1 and self.is_last_train_iter(runner):
            runner.model.module.si_head.fc_cls.bias.data[0] = torch.nan
