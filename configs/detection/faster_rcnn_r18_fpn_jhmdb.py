# A small person detector from an ImageNet ResNet-18, on J-HMDB's frames at
# their own size. It trains in minutes on a GPU; see docs/results.md.
_base_ = 'faster_rcnn_r50_fpn_hand_object.py'

load_from = None
model = dict(
    backbone=dict(
        depth=18,
        init_cfg=dict(
            _delete_=True,
            type='Pretrained',
            checkpoint='hf://timm/resnet18.tv_in1k',
        ),
    ),
    neck=dict(in_channels=[64, 128, 256, 512], out_channels=128),
    rpn_head=dict(in_channels=128, feat_channels=128),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=128),
        bbox_head=dict(in_channels=128, fc_out_channels=512, num_classes=1),
    ),
    train_cfg=dict(
        rpn_proposal=dict(nms_pre=500, max_per_img=300),
        rcnn=dict(sampler=dict(num=128)),
    ),
    test_cfg=dict(rpn=dict(max_per_img=100)),
)

train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations', with_bbox=True),
    dict(
        type='RandomResize',
        scale=(320, 240),
        ratio_range=(0.7, 1.25),
        keep_ratio=True,
    ),
    dict(type='RandomCrop', crop_size=(320, 256)),
    dict(type='YOLOXHSVRandomAug'),
    dict(type='RandomFlip', prob=0.5),
    dict(type='PackDetInputs'),
]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale=(320, 240), keep_ratio=True),
    dict(type='LoadAnnotations', with_bbox=True),
    dict(type='PackDetInputs'),
]
dataset = dict(data_root='data/jhmdb/coco', metainfo=dict(classes=('person',)))
train_dataloader = dict(
    num_workers=2,
    sampler=dict(type='InfiniteSampler'),
    dataset=dict(**dataset, pipeline=train_pipeline),
)
test_dataloader = dict(
    dataset=dict(**dataset, ann_file='test.json', pipeline=test_pipeline)
)
test_evaluator = dict(ann_file='data/jhmdb/coco/test.json')

train_cfg = dict(_delete_=True, type='IterBasedTrainLoop', max_iters=1200)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type='AdamW', lr=4e-4, weight_decay=0.05),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.25))),
    clip_grad=dict(max_norm=10),
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.02, by_epoch=False, end=50),
    # With no end given, this follows `max_iters`.
    dict(type='CosineAnnealingLR', eta_min=0, by_epoch=False, begin=50),
]
default_hooks = dict(
    checkpoint=dict(by_epoch=False, interval=300, max_keep_ckpts=2)
)
log_processor = dict(by_epoch=False)
