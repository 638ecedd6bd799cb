_base_ = 'boxes_v1_fewshot_base.py'

train_dataloader = dict(dataset=dict(track_store='fewshot/det.tracks'))
test_dataloader = train_dataloader
