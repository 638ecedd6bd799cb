# What `safcar-mm init` inherits for boxes alone.
_base_ = ['plus_boxes.py', 'own_pipelines.py']

_base_.train_dataloader.dataset.pipeline = _base_.train_pipeline
_base_.test_dataloader.dataset.pipeline = _base_.test_pipeline
val_dataloader = _base_.test_dataloader
model = dict(si_head=dict(layout_jitter=dict()))

# The terminal shows progress, warnings and the result; the log has the rest.
quiet = True
default_hooks = dict(
    summary=dict(type='SummaryHook'), rare_classes=dict(type='RareClassHook')
)
