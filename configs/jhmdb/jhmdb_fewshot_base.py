# The base classes that `safcar-mm split fewshot` draws with its defaults.
_base_ = 'jhmdb_late.py'

model = dict(cls_head=dict(num_classes=11))
train_dataloader = dict(dataset=dict(ann_file='fewshot/base.csv'))
test_dataloader = train_dataloader
