_base_ = '../safcar_tsm_r50_fewshot_base.py'

model = dict(si_head=dict(variant='v2'))
