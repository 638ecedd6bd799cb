# What `safcar-mm init --size large` inherits: ResNet-50 on 224-pixel views.
_base_ = ['plus_tsm_r50.py', 'own_pipelines.py']

_base_.train_pipeline[-2].update(size=224)
_base_.test_pipeline[-2].update(size=224, short_side=256)
_base_.train_dataloader.dataset.pipeline = _base_.train_pipeline
_base_.test_dataloader.dataset.pipeline = _base_.test_pipeline
val_dataloader = _base_.test_dataloader
