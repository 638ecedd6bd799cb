import json

import numpy as np
import pytest
import torch
from mmengine.registry import RUNNERS
from PIL import Image

from safcar_mm.detection import Detector
from safcar_mm.detection.loading import read_config
from tests.detection.tiny import tiny_detector


@pytest.mark.parametrize('depth', [50, 101])
def test_hand_object_configs_start_from_their_own_coco_weights(depth):
    config = read_config(f'faster_rcnn_r{depth}_fpn_hand_object')
    assert config.model.backbone.depth == depth
    assert f'faster_rcnn_r{depth}_fpn' in config.load_from
    classes = config.train_dataloader.dataset.metainfo.classes
    dataset = config.test_dataloader.dataset
    assert config.test_evaluator.ann_file == f'{dataset.data_root}/val.json'
    assert config.model.roi_head.bbox_head.num_classes == len(classes)


def test_training_changes_the_backbone_and_can_be_tested(tmp_path):
    config_file, start = tiny_detector(tmp_path)
    pixels = np.zeros((48, 64, 3), np.uint8)
    pixels[8:40, 16:48] = 255
    Image.fromarray(pixels).save(tmp_path / 'a.jpg')
    box = dict(
        id=1, image_id=1, category_id=1, bbox=[16, 8, 32, 32], area=1024
    )
    box['iscrowd'] = 0
    coco = dict(
        info={},
        categories=[dict(id=1, name='hand'), dict(id=2, name='object')],
        images=[dict(id=1, file_name='a.jpg', width=64, height=48)],
        annotations=[box],
    )
    (tmp_path / 'train.json').write_text(json.dumps(coco))
    config = read_config(config_file)
    config.merge_from_dict(
        {
            'work_dir': str(tmp_path / 'work'),
            'load_from': str(start),
            'randomness.seed': 0,
            'param_scheduler': None,
            'train_cfg.max_iters': 2,
            'optim_wrapper.optimizer.weight_decay': 0,
            # So that only RoIAlign can carry a gradient to the backbone.
            'model.rpn_head.loss_cls.loss_weight': 0,
            'model.rpn_head.loss_bbox.loss_weight': 0,
            'train_dataloader.batch_size': 1,
            'train_dataloader.num_workers': 0,
            'train_dataloader.dataset.data_root': str(tmp_path),
            'train_dataloader.dataset.metainfo.classes': ('hand', 'object'),
            'test_dataloader.dataset.data_root': str(tmp_path),
            'test_dataloader.dataset.ann_file': 'train.json',
            'test_dataloader.dataset.metainfo.classes': ('hand', 'object'),
            'test_dataloader.num_workers': 0,
            'test_evaluator.ann_file': str(tmp_path / 'train.json'),
        }
    )
    name = 'backbone.layer2.0.conv1.weight'
    before = torch.load(start, weights_only=True)['state_dict'][name]
    runner = RUNNERS.build(config)
    after = runner.train().state_dict()[name].cpu()
    assert 0 < (after - before).abs().max() < 0.01
    assert 'coco/bbox_mAP_50' in runner.test()
    detector = Detector(config_file, tmp_path / 'work/iter_2.pth')
    assert detector.class_names == ('hand', 'object')
