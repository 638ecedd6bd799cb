# What `safcar-mm init --size large` inherits: the backbone is trained too, on
# frames and windows that change in every epoch. It is meant for a GPU.
_base_ = 'own_video.py'

model = dict(backbone=dict(frozen=False))
_base_.train_dataloader.dataset.pipeline[1].fixed_frames = False
_base_.train_dataloader.dataset.pipeline[4].jitter = 0.2
optim_wrapper = dict(
    paramwise_cfg=dict(lr_mult=dict(backbone=0.003)),
    clip_grad=dict(max_norm=5),
)
train_dataloader = dict(batch_size=16, num_workers=8)
test_dataloader = dict(batch_size=4, num_workers=8)
default_hooks = dict(checkpoint=dict(interval=1))
# A process's share of the batch is too small for a backbone's BatchNorm.
sync_bn = 'torch'
