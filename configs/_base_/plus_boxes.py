# Our recipe for boxes alone, the same for every data set. `safcar-mm init`
# adds the data, the classes and the number of epochs.
_base_ = ['runtime.py', 'adamw_cosine.py']

model = dict(
    type='SAFCARRecognizer',
    si_head=dict(
        type='SITCNHead',
        variant='relational',
        channels=64,
        summary_channels=256,
        input_dropout=0.3,
        noise=dict(),
        label_smooth_eps=0.1,
    ),
)
optim_wrapper = dict(optimizer=dict(type='MuonAdamW', weight_decay=0.3))
train_dataloader = dict(batch_size=32, num_workers=0)
test_dataloader = dict(batch_size=32, num_workers=0)
default_hooks = dict(
    logger=dict(interval=200, ignore_last=True), checkpoint=dict(interval=50)
)
