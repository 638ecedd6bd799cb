# What `safcar-mm init` inherits for boxes and video. A frozen image model
# looks at the action closely and at the scene once, and its features are cached.
_base_ = 'own_boxes.py'

model = dict(
    backbone=dict(
        type='FrameBackbone',
        name='timm.vit_small_patch14_dinov2.lvd142m',
        size=168,
    ),
    neck=dict(type='SAFNeck', mode='late', channels=128),
    fused_head=dict(),
    cls_head=dict(type='FocusHead', label_smooth_eps=0.1),
)
custom_hooks = [
    dict(
        type='BoxWarmStartHook',
        steps=1500,
        min_epochs=30,
        batch_size=32,
        optimizer=_base_.optim_wrapper.optimizer,
    ),
]
optim_wrapper = dict(
    optimizer=dict(type='AdamW', weight_decay=0.05),
    paramwise_cfg=dict(lr_mult=dict(si_head=0.1, cls_head=2.5)),
)
default_hooks = dict(
    feature_cache=dict(type='FeatureCacheHook'), checkpoint=dict(interval=15)
)
