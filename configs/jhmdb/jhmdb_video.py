# Video alone: TSM.
_base_ = 'jhmdb_late.py'

model = dict(si_head=None, neck=None)
custom_hooks = []
