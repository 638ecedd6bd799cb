# The paper's model on J-HMDB split 1, on the small budget: ResNet-18, 8 frames
# of 112 pixels, 15 epochs, one centre view. With 660 clips to learn from, the
# backbone keeps its ImageNet weights. docs/results.md has the commands.
_base_ = ['../_base_/runtime.py', '../_base_/adamw_cosine.py']

model = dict(
    type='SAFCARRecognizer',
    backbone=dict(
        type='ResNetTSM',
        depth=18,
        pretrained='hf://timm/resnet18.tv_in1k',
        frozen_stages=4,
    ),
    si_head=dict(type='SITCNHead', variant='v1', num_slots=1, channels=96),
    neck=dict(type='SAFNeck', mode='late', channels=128),
    cls_head=dict(
        type='TSMHead',
        num_classes=21,
        in_channels=512,
        dropout_ratio=0.5,
        label_smooth_eps=0.1,
    ),
)

train_pipeline = [
    dict(type='OpenClip'),
    dict(type='SampleClip'),
    dict(type='LoadClipFrames'),
    dict(type='LoadBoxTracks', slots=['person']),
    dict(type='RandomView', size=112),
    dict(type='PackBoxTrackInputs'),
]
test_pipeline = [
    dict(type='OpenClip'),
    dict(type='SampleClip', test_mode=True),
    dict(type='LoadClipFrames'),
    dict(type='LoadBoxTracks', slots=['person']),
    dict(type='FixedViews', size=112, short_side=128),
    dict(type='PackBoxTrackInputs'),
]

data = dict(
    data_root='data/jhmdb',
    ann_file='clips.csv',
    track_store='gt.tracks',
    data_prefix=dict(video='videos'),
    unmirrored=[],
)
train_dataloader = dict(
    dataset=dict(**data, split='train', pipeline=train_pipeline)
)
test_dataloader = dict(
    dataset=dict(**data, split='test', pipeline=test_pipeline)
)
optim_wrapper = dict(paramwise_cfg=dict(lr_mult=dict(si_head=0.1)))
# The 40 epochs that boxes alone get.
custom_hooks = [
    dict(
        type='BoxWarmStartHook',
        steps=0,
        min_epochs=40,
        batch_size=32,
        optimizer=_base_.optim_wrapper.optimizer,
    )
]
default_hooks = dict(checkpoint=dict(interval=5))
