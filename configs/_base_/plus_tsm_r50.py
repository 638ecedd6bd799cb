# The same recipe at the paper's size: ResNet-50 on 224-pixel views.
_base_ = 'plus_tsm_r18.py'

model = dict(
    backbone=dict(depth=50, pretrained='hf://timm/resnet50.tv_in1k'),
    neck=dict(channels=256),
    cls_head=dict(in_channels=2048),
)
train_dataloader = dict(batch_size=8)
