"""The launch scripts, on CPUs over loopback."""

import numpy as np
import torch
from mmengine.config import Config

from safcar_mm.apis import write_config
from safcar_mm.compat.checkpoints import read_checkpoint
from safcar_mm.evaluation.dumps import read_dump
from tests import tiny
from tests.processes import ROOT, finish, free_port, run, start

TOOLS = ROOT / 'tools'


def repeatable_config(data):
    """Three heads with no randomness; the third has batch statistics."""
    cfg = tiny.painted_config(data)
    cfg.model.backbone.norm_eval = True
    cfg.model.cls_head.dropout_ratio = 0
    cfg.model.si_head = dict(
        type='SITCNHead', variant='relational', channels=16, dropout_ratio=0
    )
    cfg.model.fused_head = dict(dropout_ratio=0)
    cfg.train_dataloader.batch_size = 4
    cfg.train_dataloader.dataset.update(
        indices=8, pipeline=cfg.test_dataloader.dataset.pipeline
    )
    cfg.optim_wrapper = dict(
        constructor='SAFCAROptimWrapperConstructor',
        optimizer=dict(type='SGD', lr=0.002, momentum=0.9),
    )
    cfg.auto_scale_lr = dict(enable=True, base_batch_size=8)
    cfg.param_scheduler = None
    cfg.randomness = dict(seed=0)
    cfg.default_hooks.checkpoint.interval = 1
    return cfg


def test_two_nodes_resume_and_test_like_one_process(
    painted, tmp_path, quick_runners
):
    alone = repeatable_config(painted)
    alone.train_cfg.max_epochs = 2
    tiny.make_runner(alone, tmp_path / 'one').train()
    first, expected = (
        read_checkpoint(tmp_path / f'one/epoch_{epoch}.pth')['state_dict']
        for epoch in (1, 2)
    )

    # Two nodes resume from the first epoch, with half the batch each.
    config = tmp_path / 'two.py'
    repeatable_config(painted).dump(config)
    (tmp_path / 'two').mkdir()
    (tmp_path / 'one/epoch_1.pth').rename(tmp_path / 'two/epoch_1.pth')
    flags = ['--work-dir', tmp_path / 'two']
    port = free_port()
    nodes = [
        start(
            *(TOOLS / 'dist_train.sh', config, 1, *flags, '--resume'),
            *('--cfg-options', 'train_cfg.max_epochs=2'),
            NNODES=2,
            NODE_RANK=rank,
            PORT=port,
        )
        for rank in (0, 1)
    ]
    for node in nodes:
        finish(node)
    checkpoint = tmp_path / 'two/epoch_2.pth'
    actual = read_checkpoint(checkpoint)['state_dict']

    def update(weights, part):
        keys = [key for key in first if key.startswith(part)]
        return torch.cat([(weights[k] - first[k]).flatten() for k in keys])

    for part in ('', 'neck', 'fused_head.fc_cls', 'fused_head.norm.running'):
        difference = (update(actual, part) - update(expected, part)).norm()
        assert difference < 1e-3 * update(expected, part).norm(), part

    # Three test clips do not divide by two, so one process gets padding.
    run(
        *(TOOLS / 'dist_test.sh', config, checkpoint, 2, *flags),
        *('--dump', tmp_path / 'two.pkl'),
        PORT=free_port(),
    )
    alone.load_from = str(checkpoint)
    alone.test_evaluator = dict(
        type='DumpResults', out_file_path=str(tmp_path / 'one.pkl')
    )
    tiny.make_runner(alone, tmp_path / 'one').test()
    one, two = (read_dump(tmp_path / f'{n}.pkl') for n in ('one', 'two'))
    assert one.clip_ids == two.clip_ids == ('clip9', 'clip10', 'clip11')
    np.testing.assert_allclose(one.scores, two.scores, atol=1e-6)


def test_two_processes_start_an_init_config_with_three_heads(
    painted, tmp_path
):
    write_config(
        tmp_path / 'init.py',
        tracks=painted / 'gt.tracks',
        clips=painted / 'clips.csv',
        videos=painted / 'videos',
    )
    cfg = Config.fromfile(tmp_path / 'init.py')
    tiny.shrink(cfg)
    cfg.log_level, cfg.quiet = 'INFO', False
    cfg.train_dataloader.batch_size = 4
    cfg.custom_imports.imports.append('tests.process_hooks')
    cfg.custom_hooks.append(dict(type='RecordProcess'))
    cfg.dump(tmp_path / 'config.py')
    output = run(
        *(TOOLS / 'dist_train.sh', tmp_path / 'config.py', 2),
        *('--work-dir', tmp_path, '--auto-scale-lr'),
        PORT=free_port(),
    )
    for line in ('warm start [4/4]', 'loss_boxes', 'loss_video', 'loss_fused'):
        assert line in output
    assert 'Scaling the original LR by 1.0.' in output
    # Nine clips, four at a time, as in one process.
    assert read_checkpoint(tmp_path / 'epoch_1.pth')['meta']['iter'] == 3
    first, second = (torch.load(tmp_path / f'{rank}.pt') for rank in (0, 1))
    torch.testing.assert_close(
        first['weights'], second['weights'], atol=0, rtol=0
    )
    assert first['numpy_draw'] != second['numpy_draw']
    assert first['torch_draw'] != second['torch_draw']


def test_one_process_loss_ends_both_with_a_message(painted, tmp_path):
    cfg = tiny.boxes_config(painted)
    cfg.custom_imports.imports.append('tests.process_hooks')
    cfg.custom_hooks = [dict(type='SpoilLastProcess')]
    cfg.dump(tmp_path / 'config.py')
    process = start(
        *(TOOLS / 'dist_train.sh', tmp_path / 'config.py', 2),
        *('--work-dir', tmp_path),
        PORT=free_port(),
    )
    output = finish(process, status=1)
    assert 'safcar-mm train: The loss is not finite at step 6' in output
    assert tiny.saved(tmp_path) == ['epoch_1.pth']


def test_slurm_scripts_pass_every_argument_whole(tmp_path):
    srun = tmp_path / 'srun'
    srun.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    srun.chmod(0o755)
    output = run(
        *(TOOLS / 'slurm_test.sh', 'gpu', 'my job', 'a b.py', 'c.pth'),
        *('--dump', 'd e.pkl'),
        cwd=tmp_path,
        PATH=f'{tmp_path}:/usr/bin:/bin',
        GPUS=16,
    ).splitlines()
    assert {'--job-name=my job', '--ntasks=16'} < set(output)
    assert output[-7:] == [
        *(str(TOOLS / 'test.py'), 'a b.py', 'c.pth'),
        *('--launcher', 'slurm', '--dump', 'd e.pkl'),
    ]
