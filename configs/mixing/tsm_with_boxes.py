# MMAction2's TSM config, with the SI pathway and Late-SAF added.
_base_ = [
    'mmaction::recognition/tsm/tsm_imagenet-pretrained-r50_8xb16-1x1x8-50e_sthv2-rgb.py',
    '../_base_/something_else.py',
]

import safcar_mm

custom_imports = dict(imports=['safcar_mm'])
model = dict(
    type='SAFCARRecognizer',
    si_head=dict(type='SITCNHead', variant='relational', channels=128),
    neck=dict(type='SAFNeck', mode='late'),
    cls_head=dict(num_classes=174),
)

train_pipeline = safcar_mm.with_boxes(_base_.train_pipeline)
test_pipeline = safcar_mm.with_boxes(_base_.test_pipeline)
train_dataloader = dict(
    dataset=dict(_base_.compositional.train, pipeline=train_pipeline)
)
test_dataloader = dict(
    dataset=dict(_base_.compositional.test, pipeline=test_pipeline)
)
val_cfg = val_dataloader = val_evaluator = None
