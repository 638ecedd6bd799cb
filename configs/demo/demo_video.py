# The demo's video alone.
_base_ = 'demo_fused.py'

model = dict(si_head=None, neck=None)
