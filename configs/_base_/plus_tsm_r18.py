# Our recipe for boxes and video: one network with three heads. This size has
# 112-pixel views and keeps the backbone's ImageNet weights, so a CPU trains it.
_base_ = 'plus_boxes.py'

model = dict(
    backbone=dict(
        type='ResNetTSM',
        depth=18,
        pretrained='hf://timm/resnet18.tv_in1k',
        frozen_stages=4,
    ),
    neck=dict(type='SAFNeck', mode='late', channels=128),
    fused_head=dict(),
    cls_head=dict(
        type='TSMHead',
        in_channels=512,
        dropout_ratio=0.5,
        label_smooth_eps=0.1,
    ),
)
custom_hooks = [
    dict(
        type='BoxWarmStartHook',
        steps=1500,
        min_epochs=30,
        batch_size=32,
        optimizer=_base_.optim_wrapper.optimizer,
    )
]
optim_wrapper = dict(
    optimizer=dict(type='AdamW', weight_decay=0.05),
    paramwise_cfg=dict(lr_mult=dict(si_head=0.1, fused_head=0.1)),
)
train_dataloader = dict(batch_size=16, num_workers=8)
test_dataloader = dict(batch_size=4, num_workers=8)
default_hooks = dict(
    logger=dict(interval=20, ignore_last=False), checkpoint=dict(interval=1)
)
