# Few-shot, first stage: the 88 base classes (section 4.3).
_base_ = 'safcar_plus_tsm_r50_comp.py'

model = dict(cls_head=dict(num_classes=88))
classes = 'fewshot/base_labels.json'
train_dataloader = dict(
    dataset=dict(ann_file='fewshot/base_train.csv', classes=classes)
)
test_dataloader = dict(
    dataset=dict(ann_file='fewshot/base_val.csv', classes=classes)
)
