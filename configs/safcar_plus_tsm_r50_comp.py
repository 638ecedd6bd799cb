# Our model on Something-Else's compositional split: the relational SI pathway,
# and three heads in one network. Data, views and epochs are the paper's.
_base_ = ['_base_/plus_tsm_r50.py', '_base_/something_else.py']

model = dict(
    si_head=dict(channels=192, num_categories=1),
    cls_head=dict(num_classes=174),
)

open_clip = dict(type='OpenClip', default_size_wh=(427, 240))
# Objects stay anonymous: the test's verbs meet other ones than training's.
load_boxes = dict(type='LoadBoxTracks', categories=['hand'])
train_pipeline = [
    open_clip,
    dict(type='SampleClip', num_box_frames=32),
    dict(type='LoadClipFrames'),
    load_boxes,
    dict(type='RandomView', size=224),
    dict(type='PackBoxTrackInputs'),
]
test_pipeline = [
    open_clip,
    dict(type='SampleClip', num_box_frames=32, num_clips=2, test_mode=True),
    dict(type='LoadClipFrames'),
    load_boxes,
    dict(type='FixedViews', size=256, short_side=256, crops=3),
    dict(type='PackBoxTrackInputs'),
]

# The classes that differ by side say so, and a mirror swaps them.
train_dataloader = dict(
    dataset=dict(
        _base_.compositional.train, unmirrored=[], pipeline=train_pipeline
    )
)
test_dataloader = dict(
    dataset=dict(
        _base_.compositional.test, unmirrored=[], pipeline=test_pipeline
    )
)
train_cfg = dict(max_epochs=50)
# As in the paper's config, each process has 8 clips, and the rate is for 64.
batch_size_is_total = False
sync_bn = None
auto_scale_lr = dict(enable=True, base_batch_size=64)
