# The boxes-only baseline with detected boxes.
_base_ = 'boxes_v1_comp.py'

train_dataloader = dict(dataset=dict(track_store='det.tracks'))
test_dataloader = train_dataloader
