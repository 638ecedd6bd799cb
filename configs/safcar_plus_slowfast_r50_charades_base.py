# Our model on the base classes of Charades-Fewshot. One TCN serves all tracks
# and objects stay anonymous, so a novel object meets trained weights.
_base_ = 'safcar_slowfast_r50_charades_base.py'

model = dict(
    si_head=dict(
        variant='relational',
        channels=192,
        num_categories=1,
        summary_channels=256,
        input_dropout=0.3,
        noise=dict(),
    ),
    fused_head=dict(),
)
load_boxes = dict(type='LoadBoxTracks', categories=['person'], key_frames=True)
train_pipeline, test_pipeline = _base_.train_pipeline, _base_.test_pipeline
train_pipeline[3] = test_pipeline[3] = load_boxes
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
