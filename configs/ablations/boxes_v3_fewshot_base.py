_base_ = 'boxes_v1_fewshot_base.py'

model = dict(si_head=dict(variant='v3'))
