# Charades-Fewshot, first stage: the 137 base classes (section 5 of the paper).
# `safcar-mm prepare charades` makes the data.
_base_ = ['_base_/runtime.py', 'mmaction::_base_/models/slowfast_r50.py']

load_from = (
    'https://download.openmmlab.com/mmaction/v1.0/recognition/slowfast/'
    'slowfast_r50_8xb8-8x8x1-256e_kinetics400-rgb/'
    'slowfast_r50_8xb8-8x8x1-256e_kinetics400-rgb_20220818-1cb6dfc8.pth'
)
model = dict(
    type='SAFCARRecognizer',
    backbone=dict(
        resample_rate=4, speed_ratio=4, slow_pathway=dict(fusion_kernel=7)
    ),
    si_head=dict(type='SITCNHead', variant='v1', num_slots=36),
    neck=dict(type='SAFNeck', mode='late'),
    cls_head=dict(
        num_classes=137,
        multi_class=True,
        # The loss is a mean over classes, so it is small beside a softmax's.
        loss_cls=dict(type='BCELossWithLogits', loss_weight=10.0),
    ),
)

objects = """
    person bag bed blanket book box broom chair closetcabinet clothes
    cupglassbottle dish door doorknob doorway floor food groceries laptop light
    medicine mirror papernotebook phonecamera picture pillow refrigerator
    sandwich shelf shoe sofacouch table television towel vacuum window
""".split()  # noqa: SIM905
sample = dict(type='SampleClip', num_frames=32, frame_interval=4)
load_boxes = dict(type='LoadBoxTracks', slots=objects, key_frames=True)
train_pipeline = [
    dict(type='OpenClip'),
    sample,
    dict(type='LoadClipFrames'),
    load_boxes,
    dict(type='RandomView', size=224),
    dict(type='PackBoxTrackInputs'),
]
test_pipeline = [
    dict(type='OpenClip'),
    dict(sample, num_clips=10, test_mode=True),
    dict(type='LoadClipFrames'),
    load_boxes,
    dict(type='FixedViews', size=256, short_side=256, crops=3),
    dict(type='PackBoxTrackInputs'),
]

data = dict(
    data_root='data/charades',
    ann_file='base.csv',
    classes='base_classes.txt',
    track_store='action_genome.tracks',
    data_prefix=dict(video='videos'),
    multi_class=True,
    unmirrored=[],
)
train_dataloader = dict(
    batch_size=8, dataset=dict(**data, split='train', pipeline=train_pipeline)
)
test_dataloader = dict(
    batch_size=1,
    num_workers=4,
    dataset=dict(**data, split='test', pipeline=test_pipeline),
)

train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=30)
optim_wrapper = dict(
    constructor='SAFCAROptimWrapperConstructor',
    optimizer=dict(type='SGD', lr=0.02, momentum=0.9, weight_decay=0.0001),
    clip_grad=dict(max_norm=40),
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.01, by_epoch=False, end=500),
    dict(type='CosineAnnealingLR', by_epoch=False),
]
auto_scale_lr = dict(enable=True, base_batch_size=64)
