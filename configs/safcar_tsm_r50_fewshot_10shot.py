_base_ = 'safcar_tsm_r50_fewshot_5shot.py'

train_dataloader = dict(dataset=dict(ann_file='fewshot/10shot_train.csv'))
test_dataloader = dict(dataset=dict(ann_file='fewshot/10shot_val.csv'))
