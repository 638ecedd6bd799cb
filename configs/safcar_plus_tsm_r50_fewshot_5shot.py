# Few-shot, second stage: a new classifier for the 86 novel classes, on the
# frozen base model.
_base_ = 'safcar_plus_tsm_r50_fewshot_base.py'

load_from = 'work_dirs/safcar_plus_tsm_r50_fewshot_base/epoch_50.pth'
model = dict(
    freeze_features=True,
    backbone=dict(pretrained=None),
    cls_head=dict(num_classes=86),
)
train_dataloader = dict(dataset=_base_.fewshot_5shot.train)
test_dataloader = dict(dataset=_base_.fewshot_5shot.test)
# Only the three classifiers train. All are new, so all get the full rate, and
# the few clips give as many steps under any number of processes.
optim_wrapper = dict(paramwise_cfg=dict(lr_mult=dict(si_head=1, fused_head=1)))
batch_size_is_total = True
auto_scale_lr = dict(enable=False, base_batch_size=8)
