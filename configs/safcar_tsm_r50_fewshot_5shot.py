# Few-shot, second stage: a new classifier for the 86 novel classes, on the
# frozen base model.
_base_ = 'safcar_tsm_r50_fewshot_base.py'

load_from = 'work_dirs/safcar_tsm_r50_fewshot_base/epoch_50.pth'
model = dict(
    freeze_features=True,
    backbone=dict(pretrained=None),
    cls_head=dict(num_classes=86),
)
train_dataloader = dict(dataset=_base_.fewshot_5shot.train)
test_dataloader = dict(dataset=_base_.fewshot_5shot.test)
