_base_ = '../safcar_slowfast_r50_charades_1shot.py'

load_from = 'work_dirs/video_charades_base/epoch_30.pth'
model = dict(si_head=None, neck=None)
