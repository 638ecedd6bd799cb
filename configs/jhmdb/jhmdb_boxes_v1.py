# Boxes alone. They are cheap and learn slowly, so they get 40 epochs.
_base_ = 'jhmdb_late.py'

model = dict(
    _delete_=True,
    type='SAFCARRecognizer',
    si_head=dict(_base_.model.si_head, num_classes=21, label_smooth_eps=0.1),
)
train_dataloader = dict(batch_size=32, num_workers=0)
test_dataloader = dict(num_workers=0)
custom_hooks = []
optim_wrapper = dict(paramwise_cfg=dict(lr_mult=dict(si_head=1)))
train_cfg = dict(max_epochs=40)
default_hooks = dict(checkpoint=dict(interval=20))
