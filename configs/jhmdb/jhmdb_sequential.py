_base_ = 'jhmdb_late.py'

model = dict(neck=dict(mode='sequential'))
