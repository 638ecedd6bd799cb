# What the recipes of `safcar-mm init` share: the pipelines, and validation.
# The dataset names the categories, and loads only what the model reads.
sample = dict(type='SampleClip', num_frames=4, num_box_frames=32)
load_boxes = dict(type='LoadBoxTracks', max_still=1)
train_pipeline = [
    dict(type='OpenClip'),
    dict(sample, fixed_frames=True),
    dict(type='LoadClipFrames'),
    load_boxes,
    dict(type='FocusFrames', size=168),
    dict(type='RandomView', size=112, flip_ratio=0.5),
    dict(type='PackBoxTrackInputs'),
]
test_pipeline = [
    dict(type='OpenClip'),
    dict(sample, test_mode=True),
    dict(type='LoadClipFrames'),
    load_boxes,
    dict(type='FocusFrames', size=168),
    dict(type='FixedViews', size=112, short_side=128),
    dict(type='PackBoxTrackInputs'),
]
val_cfg = dict(type='ValLoop')
val_evaluator = dict(type='ClipMetric')
