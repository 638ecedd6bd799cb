# The boxes-only baseline's second stage: the 86 novel classes.
_base_ = '../safcar_tsm_r50_fewshot_5shot.py'

load_from = 'work_dirs/boxes_v1_fewshot_base/epoch_50.pth'
model = dict(
    _delete_=True,
    type='SAFCARRecognizer',
    si_head=dict(_base_.model.si_head, num_classes=86),
    freeze_features=True,
)
train_pipeline, test_pipeline = (
    [step for step in pipeline if step.type != 'LoadClipFrames']
    for pipeline in (_base_.train_pipeline, _base_.test_pipeline)
)
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
