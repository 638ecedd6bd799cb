"""A tiny Faster R-CNN with seeded random weights, and generated videos."""

from pathlib import Path

import cv2
import numpy as np
import torch

from safcar_mm import config_path
from safcar_mm.detection.loading import read_config
from safcar_mm.video import write_video


def tiny_detector(folder: Path) -> tuple[Path, Path]:
    """Write a config and a checkpoint of the classes hand and object."""
    from mmdet.registry import MODELS
    from mmengine import DefaultScope

    config = read_config(config_path('faster_rcnn_r18_fpn_jhmdb'))
    config.merge_from_dict(
        {
            'model.backbone.base_channels': 8,
            'model.backbone.stem_channels': 8,
            'model.backbone.init_cfg': None,
            'model.neck.in_channels': [8, 16, 32, 64],
            'model.neck.out_channels': 64,
            'model.rpn_head.in_channels': 64,
            'model.rpn_head.feat_channels': 64,
            'model.roi_head.bbox_roi_extractor.out_channels': 64,
            'model.roi_head.bbox_head.in_channels': 64,
            'model.roi_head.bbox_head.fc_out_channels': 16,
            'model.roi_head.bbox_head.num_classes': 2,
            'model.test_cfg.rpn.max_per_img': 20,
            'model.test_cfg.rcnn.max_per_img': 4,
            'test_dataloader.dataset.pipeline.1.scale': (96, 72),
        }
    )
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope('mmdet'):
        weights = MODELS.build(config.model).state_dict()
    for name, value in weights.items():
        if name.endswith(('running_mean', 'running_var')):
            value += torch.rand_like(value) / 2
    weights['roi_head.bbox_head.fc_cls.bias'][:] = torch.tensor([0, 0, -5])
    meta = {'dataset_meta': {'classes': ('hand', 'object')}}
    config.dump(folder / 'tiny.py')
    torch.save({'state_dict': weights, 'meta': meta}, folder / 'tiny.pth')
    return folder / 'tiny.py', folder / 'tiny.pth'


def drifting_video(path: Path, seed: int, length: int = 6) -> Path:
    """Write 64x48 coloured blobs that move a pixel a frame."""
    blobs = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    picture = cv2.resize(blobs, (64, 48))
    write_video(path, (np.roll(picture, n, 1) for n in range(length)), 12)
    return path
