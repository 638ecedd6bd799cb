# Few-shot, first stage: the 88 base classes (section 4.3).
_base_ = 'safcar_plus_tsm_r50_comp.py'

model = dict(cls_head=dict(num_classes=88))
train_dataloader = dict(dataset=_base_.fewshot_base.train)
test_dataloader = dict(dataset=_base_.fewshot_base.test)
