# The video-only baseline on Charades-Fewshot: SlowFast.
_base_ = '../safcar_slowfast_r50_charades_base.py'

model = dict(si_head=None, neck=None)
