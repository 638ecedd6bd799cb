# The same recipe at the paper's size, for a GPU and thousands of clips:
# ResNet-50 on 224-pixel views, with the backbone trained too.
_base_ = 'plus_tsm_r18.py'

model = dict(
    backbone=dict(
        depth=50,
        pretrained='hf://timm/resnet50.tv_in1k',
        frozen_stages=-1,
        norm_eval=False,
    ),
    neck=dict(channels=256),
    cls_head=dict(in_channels=2048),
)
train_dataloader = dict(batch_size=8)
# A process's share of the batch is too small for the backbone's BatchNorm.
sync_bn = 'torch'
