# The paper's model, small enough to train from scratch in a minute on a CPU.
# `safcar-mm demo` generates the data and trains this config and its two twins.
_base_ = '../_base_/runtime.py'

model = dict(
    type='SAFCARRecognizer',
    # MMAction2's TSM has no width argument, and its 3D ResNet has.
    backbone=dict(
        type='ResNet3d',
        depth=18,
        base_channels=16,
        num_stages=2,
        out_indices=(1,),
        spatial_strides=(1, 2),
        temporal_strides=(1, 1),
        dilations=(1, 1),
        inflate=(0, 1),
        non_local=(0, 0),
        conv1_kernel=(1, 5, 5),
        with_pool2=False,
        pretrained2d=False,
    ),
    si_head=dict(type='SITCNHead', variant='v2', num_slots=2, channels=32),
    neck=dict(type='SAFNeck', mode='late', channels=32),
    cls_head=dict(
        type='I3DHead', num_classes=8, in_channels=32, dropout_ratio=0
    ),
    data_preprocessor=dict(format_shape='NCTHW'),
    precision='float32',
)

sample = dict(type='SampleClip', num_frames=4, num_box_frames=12)
load_boxes = dict(type='LoadBoxTracks', slots=['hand', '*'])
train_pipeline = [
    dict(type='OpenClip'),
    sample,
    dict(type='LoadClipFrames'),
    load_boxes,
    dict(type='RandomView', size=48, scales=(0.85, 1.0)),
    dict(type='PackBoxTrackInputs'),
]
test_pipeline = [
    dict(type='OpenClip'),
    dict(sample, test_mode=True),
    dict(type='LoadClipFrames'),
    load_boxes,
    dict(type='FixedViews', size=48, short_side=52),
    dict(type='PackBoxTrackInputs'),
]

data = dict(
    data_root='safcar_demo',
    ann_file='clips.csv',
    track_store='demo.tracks',
    data_prefix=dict(video='videos'),
)
train_dataloader = dict(
    num_workers=0, dataset=dict(**data, split='train', pipeline=train_pipeline)
)
test_dataloader = dict(
    batch_size=16,
    num_workers=0,
    dataset=dict(**data, split='test', pipeline=test_pipeline),
)

train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=10)
batch_size_is_total = True
optim_wrapper = dict(
    constructor='SAFCAROptimWrapperConstructor',
    optimizer=dict(type='AdamW', lr=0.005, weight_decay=0.05),
)
param_scheduler = [dict(type='CosineAnnealingLR', by_epoch=False)]
default_hooks = dict(checkpoint=dict(interval=-1, save_optimizer=False))
randomness = dict(seed=0)
