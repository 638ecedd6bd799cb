# COCO's Faster R-CNN, fine-tuned on hands and objects. Its data comes from
# `safcar-mm export --format coco --hand-object`; see docs/detection.md.
_base_ = 'mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py'

custom_imports = dict(imports=['safcar_mm.detection'])
runner_type = 'safcar_mm.engine.runner.SAFCARRunner'
load_from = (
    'https://download.openmmlab.com/mmdetection/v2.0/faster_rcnn/'
    'faster_rcnn_r50_fpn_mstrain_3x_coco/'
    'faster_rcnn_r50_fpn_mstrain_3x_coco_20210524_110822-e10bd31c.pth'
)

model = dict(
    backbone=dict(init_cfg=None),
    roi_head=dict(bbox_head=dict(num_classes=2)),
    # A frame holds a few large things.
    test_cfg=dict(rpn=dict(max_per_img=300)),
)

# The videos are 240 pixels high, so COCO's 800 would only cost time.
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations', with_bbox=True),
    dict(type='RandomResize', scale=[(854, 360), (854, 480)], keep_ratio=True),
    dict(type='RandomFlip', prob=0.5),
    dict(type='PackDetInputs'),
]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale=(854, 480), keep_ratio=True),
    dict(type='LoadAnnotations', with_bbox=True),
    dict(type='PackDetInputs'),
]
dataset = dict(
    data_root='data/something_else/coco',
    data_prefix=dict(img=''),
    metainfo=dict(classes=('hand', 'object')),
)
train_dataloader = dict(
    batch_size=8,
    num_workers=4,
    dataset=dict(**dataset, ann_file='train.json', pipeline=train_pipeline),
)
test_dataloader = dict(
    batch_size=8,
    dataset=dict(**dataset, ann_file='val.json', pipeline=test_pipeline),
)
test_evaluator = dict(ann_file='data/something_else/coco/val.json')
# The held-out videos choose nothing: the last checkpoint is the result.
val_cfg = val_dataloader = val_evaluator = None

train_cfg = dict(max_epochs=3)
optim_wrapper = dict(optimizer=dict(lr=0.005))
auto_scale_lr = dict(base_batch_size=8)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.001, by_epoch=False, end=500),
    dict(type='MultiStepLR', milestones=[2], gamma=0.1),
]
