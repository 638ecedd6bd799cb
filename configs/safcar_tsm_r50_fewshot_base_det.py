_base_ = 'safcar_tsm_r50_fewshot_base.py'

train_dataloader = dict(dataset=dict(track_store='fewshot/det.tracks'))
test_dataloader = train_dataloader
