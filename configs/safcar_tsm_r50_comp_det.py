# The compositional split with detected boxes.
_base_ = 'safcar_tsm_r50_comp.py'

train_dataloader = dict(dataset=dict(track_store='det.tracks'))
test_dataloader = train_dataloader
