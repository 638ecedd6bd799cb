"""Tiny models, inputs and data sets for the tests of models and training."""

import csv

import cv2
import numpy as np
import torch
from mmengine.config import Config
from mmengine.registry import init_default_scope

import safcar_mm
from safcar_mm.tracks import BoxTracks, TrackStore
from safcar_mm.video import write_video

CLASSES = ('move left', 'move right', 'move up')
WIDTH, HEIGHT, LENGTH = 96, 64, 20
# Each track is painted in its own channel, so it can be found in any view.
CHANNELS = {'hand': 0, 'cup': 1}
RELATIONAL = dict(
    type='SITCNHead',
    variant='relational',
    channels=16,
    num_categories=2,
    summary_channels=8,
)


def build(config):
    from mmaction.registry import MODELS

    init_default_scope('mmaction')
    return MODELS.build(config)


def tsm(**changes):
    """The config of a small fused model."""
    return {
        'type': 'SAFCARRecognizer',
        'backbone': dict(type='ResNetTSM', depth=18, num_segments=4),
        'cls_head': dict(
            type='TSMHead',
            num_classes=3,
            in_channels=512,
            num_segments=4,
            init_std=0.05,
        ),
        'si_head': dict(type='SITCNHead', channels=16, num_slots=3),
        'neck': dict(type='SAFNeck', channels=8),
        'precision': 'float32',
        **changes,
    }


def slowfast(**changes):
    pathway = dict(
        type='resnet3d', depth=18, conv1_stride_t=1, pool1_stride_t=1
    )
    return tsm(
        backbone=dict(
            type='ResNet3dSlowFast',
            resample_rate=2,
            speed_ratio=2,
            slow_pathway=dict(
                pathway, lateral=True, base_channels=16, conv1_kernel=(1, 7, 7)
            ),
            fast_pathway=dict(
                pathway, lateral=False, base_channels=2, conv1_kernel=(5, 7, 7)
            ),
        ),
        cls_head=dict(type='SlowFastHead', num_classes=3, in_channels=144),
        data_preprocessor=dict(format_shape='NCTHW'),
        **changes,
    )


def random_inputs(clips=2, slots=3, frames=32, seed=0):
    """What the preprocessor gives a recognizer."""
    torch.manual_seed(seed)
    corners = torch.rand(clips, 1, slots, 2) * 0.6
    corners = corners + 0.02 * torch.randn(clips, frames, slots, 2).cumsum(1)
    sizes = 0.1 + 0.2 * torch.rand(clips, 1, slots, 2)
    mask = torch.rand(clips, frames, slots) > 0.2
    return dict(
        imgs=torch.randn(clips, 4, 32, 48, 3),
        boxes=torch.cat([corners, corners + sizes], -1) * mask[..., None],
        box_mask=mask,
        box_scores=torch.rand(clips, frames, slots) * mask,
        box_categories=torch.randint(3, (clips, slots)),
        box_frames=torch.arange(frames).repeat(clips, 1),
    )


def samples(labels, **meta):
    from mmaction.structures import ActionDataSample

    meta = {'class_names': CLASSES, 'multi_label': False, **meta}
    return [
        ActionDataSample(metainfo=meta, gt_label=torch.tensor([label]))
        for label in labels
    ]


def randomise(model):
    """Move every weight and statistic off its special starting value."""
    torch.manual_seed(1)
    with torch.no_grad():
        for name, value in model.state_dict().items():
            if value.is_floating_point() and 'running_var' not in name:
                value += 0.02 * torch.randn_like(value)
    return model


def write_painted(folder, count=12, frame_folders=False):
    """Clips in which a hand moves as its class says, beside a cup."""
    rng = np.random.default_rng(0)
    rows, videos = [], {}
    for number in range(count):
        name, label = f'clip{number}', number % 3
        step = np.array([(-2, 0), (2, 0), (0, -1)][label])
        hand = np.array([(60, 20), (18, 20), (40, 34)][label])
        hand = hand + rng.integers(-3, 4, 2) + np.c_[:LENGTH] * step
        cup = np.tile(rng.integers((30, 15), (50, 30)), (LENGTH, 1))
        corners = np.stack([hand, cup], 1)
        xyxy = np.concatenate([corners, corners + (16, 14)], -1)  # noqa: RUF005
        frames = np.zeros((LENGTH, HEIGHT, WIDTH, 3), np.uint8)
        for frame, boxes in zip(frames, xyxy, strict=True):
            for channel, (x1, y1, x2, y2) in enumerate(boxes):
                frame[y1:y2, x1:x2, channel] = 255
        if frame_folders:
            (folder / 'videos' / name).mkdir(parents=True)
            for i, frame in enumerate(frames, start=1):
                path = folder / 'videos' / name / f'img_{i:05}.png'
                cv2.imwrite(str(path), frame[..., ::-1])
        else:
            write_video(folder / 'videos' / f'{name}.mp4', frames, 12)
        videos[name] = BoxTracks.from_rows(
            np.arange(LENGTH).repeat(2),
            ['a', 'b'] * LENGTH,
            list(CHANNELS) * LENGTH,
            xyxy.reshape(-1, 4),
        )
        split = 'train' if number < count * 3 // 4 else 'test'
        rows.append((name, CLASSES[label], split, WIDTH, HEIGHT))
    TrackStore.write(folder / 'gt.tracks', videos.items())
    with (folder / 'clips.csv').open('w', newline='') as file:
        header = ('video', 'label', 'split', 'width', 'height')
        csv.writer(file).writerows([header, *rows])
    return folder


def painted_config(data, name='jhmdb_late', **options):
    """A shipped J-HMDB config, made small and pointed at painted clips."""
    cfg = Config.fromfile(safcar_mm.config_path(name))
    shrink(cfg)
    for loader in (cfg.train_dataloader, cfg.test_dataloader):
        loader.dataset.update(data_root=str(data), ann_file='clips.csv')
        for step in loader.dataset.pipeline:
            if step.type == 'LoadBoxTracks' and 'slots' in step:
                step.slots = ['hand']
    head = cfg.model.get('cls_head') or cfg.model.si_head
    head.num_classes = len(CLASSES)
    cfg.model.precision = 'float32'
    cfg.train_dataloader.batch_size = 3
    cfg.merge_from_dict(options)
    return cfg


def boxes_config(data):
    """Two seeded epochs of three steps on boxes alone, each epoch saved."""
    options = {
        'train_cfg.max_epochs': 2,
        'default_hooks.checkpoint.interval': 1,
        'model.si_head.channels': 16,
        'randomness.seed': 3,
    }
    return painted_config(data, 'jhmdb_boxes_v2', **options)


def shrink(cfg):
    """Use 32-pixel views, random weights, one epoch and no workers."""
    if cfg.model.get('backbone'):
        cfg.model.backbone.pretrained = None
        if cfg.model.backbone.type == 'FrameBackbone':
            cfg.model.backbone.update(name='timm.test_vit', size=32, grid=2)
    cfg.train_cfg.max_epochs = 1
    cfg.log_level = 'ERROR'
    for hook in cfg.get('custom_hooks', []):
        hook.update(steps=4, min_epochs=1)
    for phase in ('train', 'val', 'test'):
        if not (loader := cfg.get(f'{phase}_dataloader')):
            continue
        loader.update(num_workers=0, persistent_workers=False)
        for step in loader.dataset.pipeline:
            for key in ('size', 'short_side', 'crop_size', 'input_size'):
                if key in step:
                    step[key] = 32
            if step.type == 'Resize':
                step.scale = (min(step.scale[0], 32), 32)


def train(cfg, work_dir, **callbacks):
    """The runner, once it has trained with ``callbacks`` as a last hook."""
    from mmengine.hooks import Hook

    runner = make_runner(cfg, work_dir)
    hook = Hook()
    vars(hook).update(callbacks)
    runner.register_hook(hook, 'LOWEST')
    runner.train()
    return runner


def saved(folder):
    return sorted(path.name for path in folder.glob('*.pth'))


def make_runner(cfg, work_dir):
    from mmengine.registry import RUNNERS
    from mmengine.runner import Runner

    cfg = Config(cfg.to_dict())
    cfg.work_dir = str(work_dir)
    init_default_scope('mmaction')
    return RUNNERS.build(cfg) if 'runner_type' in cfg else Runner.from_cfg(cfg)
