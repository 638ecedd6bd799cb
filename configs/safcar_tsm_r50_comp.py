# SAFCAR on Something-Else's compositional split with ground-truth boxes, as in
# section 4.1 of the paper. `safcar-mm prepare something-else` makes the data.
_base_ = ['_base_/runtime.py', '_base_/something_else.py']

model = dict(
    type='SAFCARRecognizer',
    backbone=dict(
        type='ResNetTSM',
        depth=50,
        pretrained='hf://timm/resnet50.tv_in1k',
        norm_eval=False,
    ),
    si_head=dict(type='SITCNHead', variant='v1', num_slots=6),
    neck=dict(type='SAFNeck', mode='late'),
    cls_head=dict(
        type='TSMHead', num_classes=174, in_channels=2048, dropout_ratio=0.5
    ),
)

# The annotations give no width, so boxes without their video get the usual.
open_clip = dict(type='OpenClip', default_size_wh=(427, 240))
load_boxes = dict(type='LoadBoxTracks', slots=['hand'] * 2 + ['*'] * 4)
train_pipeline = [
    open_clip,
    dict(type='SampleClip'),
    dict(type='LoadClipFrames'),
    load_boxes,
    dict(type='RandomView', size=224),
    dict(type='PackBoxTrackInputs'),
]
test_pipeline = [
    open_clip,
    dict(type='SampleClip', num_clips=2, test_mode=True),
    dict(type='LoadClipFrames'),
    load_boxes,
    dict(type='FixedViews', size=256, short_side=256, crops=3),
    dict(type='PackBoxTrackInputs'),
]

# The classes that differ by side say so, and a mirror swaps them.
train_dataloader = dict(
    batch_size=8,
    dataset=dict(
        _base_.compositional.train, unmirrored=[], pipeline=train_pipeline
    ),
)
test_dataloader = dict(
    dataset=dict(
        _base_.compositional.test, unmirrored=[], pipeline=test_pipeline
    )
)

train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=50)
optim_wrapper = dict(
    constructor='SAFCAROptimWrapperConstructor',
    optimizer=dict(type='SGD', lr=0.01, momentum=0.9, weight_decay=0.0005),
    clip_grad=dict(max_norm=20),
)
param_scheduler = [dict(type='MultiStepLR', milestones=[20, 40], gamma=0.1)]
auto_scale_lr = dict(enable=True, base_batch_size=64)
