# A new classifier for the 20 novel classes, on the frozen base model.
_base_ = 'safcar_plus_slowfast_r50_charades_base.py'

load_from = 'work_dirs/safcar_plus_slowfast_r50_charades_base/epoch_30.pth'
model = dict(freeze_features=True, cls_head=dict(num_classes=20))
train_dataloader = dict(
    dataset=dict(ann_file='novel_1shot.csv', classes='novel_classes.txt')
)
test_dataloader = train_dataloader
train_cfg = dict(max_epochs=50)
param_scheduler = [dict(type='CosineAnnealingLR', by_epoch=False)]
