_base_ = '../safcar_slowfast_r50_charades_1shot.py'

load_from = 'work_dirs/video_charades_base/epoch_30.pth'
model = dict(si_head=None, neck=None)
train_pipeline, test_pipeline = (
    [step for step in pipeline if step.type != 'LoadBoxTracks']
    for pipeline in (_base_.train_pipeline, _base_.test_pipeline)
)
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
