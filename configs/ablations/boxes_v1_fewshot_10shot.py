_base_ = 'boxes_v1_fewshot_5shot.py'

train_dataloader = dict(dataset=dict(ann_file='fewshot/10shot_train.csv'))
test_dataloader = dict(dataset=dict(ann_file='fewshot/10shot_val.csv'))
