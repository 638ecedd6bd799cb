_base_ = 'boxes_v1_fewshot_5shot.py'

load_from = 'work_dirs/boxes_v1_fewshot_base_det/epoch_50.pth'
train_dataloader = dict(dataset=dict(track_store='fewshot/det.tracks'))
test_dataloader = train_dataloader
