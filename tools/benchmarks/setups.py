"""Our configs and MMAction2's, pointed at the same clips and views."""

import os
from pathlib import Path

import torch
from mmengine.config import Config
from mmengine.hub import get_config
from mmengine.runner import Runner

import safcar_mm
from safcar_mm.acceleration.allocator import keep_freed_memory

ON_GPU = torch.cuda.is_available()
STOCK = {
    'tsm': 'mmaction::recognition/tsm/'
    'tsm_imagenet-pretrained-r50_8xb16-1x1x8-50e_sthv2-rgb.py',
    'slowfast': 'mmaction::recognition/slowfast/'
    'slowfast_r50_8xb8-8x8x1-256e_kinetics400-rgb.py',
}


def stock_config(family: str, clips: Path) -> Config:
    """MMAction2's config, with random weights and no validation."""
    cfg = get_config(STOCK[family])
    cfg.model.cls_head.num_classes = 174
    if family == 'tsm':
        cfg.model.backbone.update(pretrained=None, pretrained2d=False)
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    for loader in (cfg.train_dataloader, cfg.test_dataloader):
        loader.dataset.update(
            ann_file=str(clips / 'list.txt'),
            data_prefix=dict(video=str(clips / 'videos')),
        )
    return cfg


def our_config(family: str, clips: Path) -> Config:
    """The shipped config, with random weights and the stock one's views."""
    cfg = Config.fromfile(safcar_mm.config_path('safcar_tsm_r50_comp'))
    if family == 'tsm':
        cfg.model.backbone.pretrained = None
    else:
        name = 'safcar_slowfast_r50_charades_base'
        cfg.model = Config.fromfile(safcar_mm.config_path(name)).model
        cfg.model.si_head.num_slots = 6
        cfg.model.cls_head = dict(
            type='SlowFastHead', in_channels=2304, num_classes=174
        )
        dense = dict(num_frames=32, frame_interval=2)
        cfg.train_dataloader.dataset.pipeline[1].update(dense)
        cfg.test_dataloader.dataset.pipeline[1].update(dense, num_clips=10)
        cfg.test_dataloader.batch_size = 1
    for loader in (cfg.train_dataloader, cfg.test_dataloader):
        loader.dataset.data_root = str(clips)
    return cfg


def quiet_runner(cfg: Config, work_dir: Path) -> Runner:
    """The config's own runner, for one epoch, saving no checkpoint."""
    from mmaction.registry import RUNNERS

    cfg.work_dir = str(work_dir / str(os.getpid()))
    cfg.log_level = 'ERROR'
    cfg.default_hooks.checkpoint = None
    cfg.train_cfg.max_epochs = 1
    cores = len(os.sched_getaffinity(0))
    for loader in (cfg.train_dataloader, cfg.test_dataloader):
        # Both sides keep their workers from round to round.
        loader.num_workers = min(loader.num_workers, cores)
        loader.persistent_workers = loader.num_workers > 0
    if 'runner_type' not in cfg:
        return Runner.from_cfg(cfg)
    # As our commands do.
    keep_freed_memory()
    return RUNNERS.build(cfg)
