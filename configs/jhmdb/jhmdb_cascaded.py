_base_ = 'jhmdb_late.py'

# The last two stages, so that no gradient has to cross the earlier ones.
model = dict(neck=dict(mode='cascaded', stages=[2, 3]))
