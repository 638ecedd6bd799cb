# The novel classes, on the frozen base model.
_base_ = 'jhmdb_fewshot_base.py'

load_from = 'work_dirs/jhmdb_fewshot_base/epoch_15.pth'
model = dict(
    freeze_features=True,
    backbone=dict(pretrained=None),
    cls_head=dict(num_classes=10),
)
train_dataloader = dict(dataset=dict(ann_file='fewshot/novel_5shot.csv'))
test_dataloader = train_dataloader
train_cfg = dict(max_epochs=50)
optim_wrapper = dict(paramwise_cfg=dict(lr_mult=dict(si_head=1)))
