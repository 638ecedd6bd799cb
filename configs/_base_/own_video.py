# What `safcar-mm init` inherits for boxes and video.
_base_ = ['plus_tsm_r18.py', 'own_pipelines.py']

_base_.train_dataloader.dataset.pipeline = _base_.train_pipeline
_base_.test_dataloader.dataset.pipeline = _base_.test_pipeline
val_dataloader = _base_.test_dataloader
