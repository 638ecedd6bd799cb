_base_ = 'safcar_tsm_r50_fewshot_5shot.py'

load_from = 'work_dirs/safcar_tsm_r50_fewshot_base_det/epoch_50.pth'
train_dataloader = dict(dataset=dict(track_store='fewshot/det.tracks'))
test_dataloader = train_dataloader
