# The boxes-only baseline: the SI pathway.
_base_ = '../safcar_tsm_r50_fewshot_base.py'

model = dict(
    _delete_=True,
    type='SAFCARRecognizer',
    si_head=dict(_base_.model.si_head, num_classes=88),
)
train_pipeline, test_pipeline = (
    [step for step in pipeline if step.type != 'LoadClipFrames']
    for pipeline in (_base_.train_pipeline, _base_.test_pipeline)
)
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
