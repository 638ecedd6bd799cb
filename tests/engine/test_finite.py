import pytest
import torch

from tests import tiny
from tests.tiny import saved

pytestmark = pytest.mark.usefixtures('quick_runners')


@pytest.fixture
def cfg(painted):
    return tiny.boxes_config(painted)


def spoil_weights_at(step):
    def spoil(runner, **_):
        if runner.iter + 1 == step:
            runner.model.si_head.fc_cls.bias.data[0] = torch.nan

    return spoil


def test_a_nan_loss_ends_the_run_before_it_is_saved(cfg, tmp_path):
    cfg.default_hooks.checkpoint.max_keep_ckpts = 1
    with pytest.raises(ValueError, match='not finite at step 5, in epoch 2'):
        tiny.train(cfg, tmp_path, before_train_iter=spoil_weights_at(5))
    assert saved(tmp_path) == ['epoch_1.pth']


def test_weights_that_the_last_step_spoils_are_not_saved(cfg, tmp_path):
    with pytest.raises(ValueError, match=r'epoch_2\.pth was not saved'):
        tiny.train(cfg, tmp_path, after_train_iter=spoil_weights_at(6))
    assert saved(tmp_path) == ['epoch_1.pth']


def test_a_warm_start_that_diverges_ends_the_run(painted, tmp_path):
    cfg = tiny.painted_config(painted)
    cfg.custom_hooks[0].optimizer = dict(type='SGD', lr=1e30)
    with pytest.raises(ValueError, match="warm start's loss is not finite"):
        tiny.train(cfg, tmp_path)
    assert saved(tmp_path) == []


def train_with_a_scaler(cfg, work_dir, overflows):
    """Some steps report an infinite loss and, as under AMP, are skipped."""

    def install(runner):
        step = runner.model.train_step
        runner.optim_wrapper.loss_scaler = object()
        runner.model.train_step = lambda *args, **kwargs: (
            dict(loss=torch.tensor(torch.inf))
            if runner.iter + 1 in overflows
            else step(*args, **kwargs)
        )

    cfg.train_cfg.max_epochs = 9
    tiny.train(cfg, work_dir, before_train=install)


def test_overflows_end_a_scaled_run_only_if_they_last(cfg, tmp_path):
    train_with_a_scaler(cfg, tmp_path / 'a', {2, 3, 4, 27})
    assert saved(tmp_path / 'a')[-1] == 'epoch_9.pth'
    with pytest.raises(ValueError, match='not finite at step 22'):
        train_with_a_scaler(cfg, tmp_path / 'b', range(3, 99))
