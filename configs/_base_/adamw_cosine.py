# The schedule follows `train_cfg.max_epochs`, whatever a child sets it to.
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=15)
# Several processes share each batch, and so take the steps that one would.
batch_size_is_total = True
optim_wrapper = dict(
    constructor='SAFCAROptimWrapperConstructor',
    optimizer=dict(type='AdamW', lr=0.003, weight_decay=0.05),
    paramwise_cfg=dict(lr_mult=dict(backbone=0.05, neck=0.1)),
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.02, by_epoch=False, end=60),
    dict(type='CosineAnnealingLR', by_epoch=False),
]
