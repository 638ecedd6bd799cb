"""Every shipped recognition config takes a real train step and test step."""

import math
from pathlib import Path

import pytest
import torch
from mmengine.config import Config

from safcar_mm.shipped_configs import CONFIG_ROOT, config_path, find_config
from tests import tiny

# Detection and the demo have tests of their own; `init` completes the bases.
CONFIGS = sorted(
    path.stem
    for path in CONFIG_ROOT.rglob('*.py')
    if path.parent.name not in ('_base_', 'detection', 'demo')
)


def base_weights(load_from, path):
    """A checkpoint of the config whose last epoch ``load_from`` names."""
    base = Config.fromfile(config_path(Path(load_from).parent.name))
    assert Path(load_from).name == f'epoch_{base.train_cfg.max_epochs}.pth'
    torch.save(tiny.build(base.model).state_dict(), path)
    return str(path)


@pytest.mark.parametrize('name', CONFIGS)
def test_config_trains_and_tests(
    name, official, painted, tmp_path, monkeypatch, quick_runners
):
    monkeypatch.chdir(official)
    if name.startswith('jhmdb'):
        cfg = tiny.painted_config(painted, name)
    else:
        cfg = Config.fromfile(config_path(name))
        assert cfg.test_pipeline == cfg.test_dataloader.dataset.pipeline
        tiny.shrink(cfg)
    frozen = cfg.model.get('freeze_features')
    cfg.load_from = (
        base_weights(cfg.load_from, tmp_path / 'base.pth') if frozen else None
    )
    cfg.default_hooks.checkpoint = None
    cfg.train_dataloader.dataset.indices = 2
    cfg.test_dataloader.dataset.indices = 1
    for step in cfg.test_dataloader.dataset.pipeline:
        if step.get('num_clips') == 10:
            step.num_clips = 1
    runner = tiny.make_runner(cfg, tmp_path)
    # The stock TSM policy, which mixed configs inherit, is checked here too.
    trainable = [p for p in runner.model.parameters() if p.requires_grad]
    with_gradient = set()
    for parameter in trainable:
        parameter.register_hook(
            lambda _, p=parameter: with_gradient.add(id(p))
        )
    runner.train()
    groups = runner.optim_wrapper.optimizer.param_groups
    optimised = [id(p) for group in groups for p in group['params']]
    assert (
        sorted(optimised)
        == sorted(with_gradient)
        == sorted(map(id, trainable))
    )
    if frozen:
        # Every classifier is new, so none may learn more slowly.
        assert len({group['lr'] for group in groups}) == 1
    assert math.isfinite(runner.message_hub.get_scalar('train/loss').current())
    headline = next(iter(runner.test().items()))
    assert headline[0] in ('acc/top1', 'acc/mAP')
    assert 0 <= headline[1] <= 1
    (tmp_path / 'base.pth').unlink(missing_ok=True)


def test_the_main_config_is_the_papers_recipe():
    cfg = Config.fromfile(config_path('safcar_tsm_r50_comp'))
    assert cfg.optim_wrapper.optimizer == dict(
        type='SGD', lr=0.01, momentum=0.9, weight_decay=0.0005
    )
    assert cfg.auto_scale_lr == dict(enable=True, base_batch_size=64)
    assert [s.milestones for s in cfg.param_scheduler] == [[20, 40]]
    assert cfg.train_cfg.max_epochs == 50
    assert not cfg.model.get('compile_backbone')


def test_configs_are_found_by_name_but_not_in_another_folder():
    path = config_path('jhmdb_late')
    assert find_config('configs/jhmdb/jhmdb_late.py').endswith('jhmdb_late.py')
    assert config_path('jhmdb/jhmdb_late.py') == path
    with pytest.raises(FileNotFoundError, match='neither a file nor a config'):
        find_config('mine/jhmdb_late.py')
    with pytest.raises(FileNotFoundError, match='Did you mean jhmdb_late'):
        find_config('jhmdb_latte')
