# How much of a few-shot score comes from which objects are annotated at all.
# It needs no base stage: the novel objects' slots are empty there.
_base_ = '../safcar_slowfast_r50_charades_1shot.py'

load_from = None
model = dict(
    _delete_=True,
    type='SAFCARRecognizer',
    si_head=dict(
        _base_.model.si_head,
        variant='presence',
        channels=64,
        num_classes=20,
        multi_class=True,
        loss_cls=_base_.model.cls_head.loss_cls,
    ),
)
