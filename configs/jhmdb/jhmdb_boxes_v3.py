_base_ = 'jhmdb_boxes_v1.py'

model = dict(si_head=dict(variant='v3'))
