# The boxes-only baseline: the SI pathway.
_base_ = '../safcar_tsm_r50_fewshot_base.py'

model = dict(
    _delete_=True,
    type='SAFCARRecognizer',
    si_head=dict(_base_.model.si_head, num_classes=88),
)
