# The boxes-only baseline's second stage: the 86 novel classes.
_base_ = '../safcar_tsm_r50_fewshot_5shot.py'

load_from = 'work_dirs/boxes_v1_fewshot_base/epoch_50.pth'
model = dict(
    _delete_=True,
    type='SAFCARRecognizer',
    si_head=dict(_base_.model.si_head, num_classes=86),
    freeze_features=True,
)
