import errno
from pathlib import Path

import pytest
import torch

from safcar_mm.cli import main
from safcar_mm.compat.checkpoints import read_checkpoint
from safcar_mm.engine.optimizer import SAFCAROptimWrapperConstructor
from tests import tiny
from tests.tiny import saved

pytestmark = pytest.mark.usefixtures('quick_runners')


@pytest.fixture
def cfg(painted):
    return tiny.boxes_config(painted)


def weights(cfg, work_dir):
    model = tiny.make_runner(cfg, work_dir).train()
    return torch.cat([p.flatten() for p in model.parameters()])


def test_a_seed_fixes_the_result(painted, tmp_path):
    cfg = tiny.painted_config(painted, **{'randomness.seed': 3})
    cfg.train_dataloader.num_workers = 1
    cfg.default_hooks.checkpoint = None
    first = weights(cfg, tmp_path / 'a')
    assert torch.equal(first, weights(cfg, tmp_path / 'b'))
    cfg.randomness.seed = 4
    assert not torch.equal(first, weights(cfg, tmp_path / 'c'))


def test_a_full_disk_costs_only_the_last_epoch(cfg, tmp_path, monkeypatch):
    def put(self, data, path):
        full = bool(saved(tmp_path))
        Path(path).write_bytes(data[: len(data) // 2] if full else data)
        if full:
            raise OSError(errno.ENOSPC, 'No space left on device')

    cfg.default_hooks.checkpoint.max_keep_ckpts = 1
    with monkeypatch.context() as patch:
        patch.setattr('mmengine.fileio.LocalBackend.put', put)
        with pytest.raises(OSError, match=r'epoch_2\.pth was not written'):
            weights(cfg, tmp_path)
    assert saved(tmp_path) == ['epoch_1.pth']
    first = (tmp_path / 'epoch_1.pth').read_bytes()

    # MMEngine's pointer to the last checkpoint is not written safely.
    (tmp_path / 'last_checkpoint').write_text('')
    cfg.resume = True
    cfg.default_hooks.checkpoint.max_keep_ckpts = 2
    weights(cfg, tmp_path)
    assert (tmp_path / 'epoch_1.pth').read_bytes() == first
    assert read_checkpoint(tmp_path / 'epoch_2.pth')['meta']['iter'] == 6


def test_results_are_replaced_only_on_request(cfg, tmp_path):
    weights(cfg, tmp_path)
    cfg.train_cfg.max_epochs = 1
    with pytest.raises(FileExistsError, match=r'already holds epoch_2\.pth'):
        weights(cfg, tmp_path)
    dump = tmp_path / 'scores.pkl'
    dump.write_text('earlier')
    cfg.test_evaluator = [dict(type='DumpResults', out_file_path=str(dump))]
    with pytest.raises(FileExistsError, match=r'scores\.pkl exists'):
        tiny.make_runner(cfg, tmp_path).test()
    assert dump.read_text() == 'earlier'
    cfg.overwrite = True
    weights(cfg, tmp_path)
    assert saved(tmp_path) == ['epoch_1.pth']


def test_resuming_with_another_recipe_names_the_saved_config(cfg, tmp_path):
    # Runners of one name and second share the visualizer that saves it.
    cfg.experiment_name = 'another_recipe'
    weights(cfg, tmp_path)
    assert list(tmp_path.glob('*/vis_data/config.py'))
    cfg.resume = True
    cfg.optim_wrapper.optimizer.type = 'MuonAdamW'
    with pytest.raises(ValueError, match=r'optimizer .* vis_data/config\.py'):
        weights(cfg, tmp_path)


def test_resuming_nothing_keeps_the_base_weights(cfg, tmp_path):
    base = tiny.make_runner(cfg, tmp_path / 'base').train()
    cfg.load_from = str(tmp_path / 'base/epoch_2.pth')
    cfg.model.freeze_features = True
    cfg.dump(tmp_path / 'novel.py')

    flags = ['--resume', '--work-dir', str(tmp_path / 'novel')]
    assert main(['train', str(tmp_path / 'novel.py'), *flags]) == 0
    novel = read_checkpoint(tmp_path / 'novel/epoch_2.pth')['state_dict']
    for name, value in base.si_head.encoder.state_dict().items():
        assert torch.equal(novel[f'si_head.encoder.{name}'], value)


def test_an_unreadable_video_stops_the_test_and_is_named(
    painted, tmp_path, capsys
):
    import shutil

    data = shutil.copytree(painted, tmp_path / 'data')
    cfg = tiny.painted_config(data, 'jhmdb_video')
    cfg.test_dataloader.num_workers = 1
    cfg.dump(tmp_path / 'config.py')
    torch.save(tiny.build(cfg.model).state_dict(), tmp_path / 'weights.pth')
    (data / 'videos/clip10.mp4').write_bytes(b'')
    files = [str(tmp_path / name) for name in ('config.py', 'weights.pth')]
    assert main(['test', *files, '--work-dir', str(tmp_path)]) == 1
    message = capsys.readouterr().err
    assert 'clip10.mp4' in message
    assert 'Traceback' not in message


def test_groups_hold_each_parameter_once_at_its_rate():
    model = tiny.build(tiny.tsm())
    model.backbone.conv1.requires_grad_(False)
    wrapper = SAFCAROptimWrapperConstructor(
        dict(optimizer=dict(type='SGD', lr=1.0, weight_decay=0.5)),
        dict(lr_mult={'backbone': 0.1, 'backbone.layer4': 0.2}),
    )(model)
    names = {id(p): name for name, p in model.named_parameters()}
    settings = [
        (names[id(p)], (group['lr'], group['weight_decay']))
        for group in wrapper.optimizer.param_groups
        for p in group['params']
    ]
    assert len(dict(settings)) == len(settings) == len(names) - 3
    assert dict(settings).items() > {
        ('backbone.layer1.0.conv2.conv.weight', (0.1, 0.5)),
        ('backbone.layer4.0.conv2.bn.weight', (0.2, 0.0)),
        ('cls_head.fc_cls.bias', (1.0, 0.0)),
        ('neck.fusions.0.0.w_s.weight', (1.0, 0.5)),
    }


def test_fused_sgd_is_plain_sgd_when_the_first_step_overflows():
    if not hasattr(torch.amp, 'GradScaler'):
        pytest.skip('this PyTorch scales losses only on a GPU')
    model = torch.nn.Linear(64, 64, bias=False)
    optimizer = SAFCAROptimWrapperConstructor(
        dict(optimizer=dict(type='SGD', lr=1.0, momentum=0.5))
    )(model).optimizer
    scaler = torch.amp.GradScaler('cpu')
    expected = model.weight.detach() - 1 - 1.5
    # In this mode, uninitialised memory holds NaN.
    torch.use_deterministic_algorithms(True)
    try:
        for factor in (torch.inf, 1, 1):
            optimizer.zero_grad()
            scaler.scale(factor * model.weight.sum()).backward()
            scaler.step(optimizer)
            scaler.update()
    finally:
        torch.use_deterministic_algorithms(False)
    torch.testing.assert_close(model.weight.detach(), expected)


def test_auto_scale_lr_takes_the_rate_to_be_for_the_configs_batch(
    cfg, tmp_path
):
    # The command also gives our runner to a config that names none.
    cfg.pop('runner_type')
    cfg.param_scheduler = None
    cfg.dump(tmp_path / 'config.py')
    command = [
        *('train', str(tmp_path / 'config.py'), '--work-dir', str(tmp_path)),
        *('--auto-scale-lr', '--cfg-options', 'train_dataloader.batch_size=9'),
    ]
    assert main(command) == 0
    optimizer = read_checkpoint(tmp_path / 'epoch_2.pth')['optimizer']
    assert optimizer['param_groups'][0]['lr'] == pytest.approx(3 * 0.003)
    assert main(command) == 1


@pytest.mark.parametrize(
    ('start', 'warms'), [('jhmdb_video', True), ('jhmdb_late', False)]
)
def test_the_warm_start_runs_unless_box_weights_were_loaded(
    painted, tmp_path, start, warms
):
    weights = tiny.build(tiny.painted_config(painted, start).model)
    torch.save(weights.state_dict(), tmp_path / 'start.pth')
    cfg = tiny.painted_config(painted, load_from=str(tmp_path / 'start.pth'))
    cfg.default_hooks.checkpoint = None
    # Of 20 steps, exactly one raises the rate.
    cfg.custom_hooks[0].steps = 20
    model = tiny.train(cfg, tmp_path).model
    steps = model.si_head.state_dict()
    counts = {int(v) for k, v in steps.items() if k.endswith('_tracked')}
    assert counts == {3 + 20 * warms}


@pytest.mark.skipif(torch.cuda.is_available(), reason='has a GPU')
def test_amp_without_a_gpu_is_refused(tmp_path, capsys):
    flags = ['--amp', '--work-dir', str(tmp_path)]
    assert main(['train', 'demo_boxes', *flags]) == 1
    assert '--amp needs a GPU' in capsys.readouterr().err
