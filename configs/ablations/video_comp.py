# The video-only baseline: TSM.
_base_ = '../safcar_tsm_r50_comp.py'

model = dict(si_head=None, neck=None)
