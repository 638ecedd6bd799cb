# The demo's boxes alone.
_base_ = 'demo_fused.py'

model = dict(
    _delete_=True,
    type='SAFCARRecognizer',
    si_head=dict(_base_.model.si_head, num_classes=8),
)
