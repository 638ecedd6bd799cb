"""Building a recognizer's parts from their configs."""

from typing import Any

from mmaction.models import CrossEntropyLoss
from mmaction.registry import MODELS

from safcar_mm.models.backbones import adapter
from safcar_mm.models.heads.classifiers import (
    SummedClassifier,
    ThreeHeadClassifier,
)
from safcar_mm.models.heads.fused_head import FusedHead


def preprocessor_config(config: dict | None) -> dict:
    """Our preprocessor, in place of an inherited stock one."""
    config = dict(config or {})
    if config.get('type') in (None, 'ActionDataPreprocessor'):
        config['type'] = 'BoxTrackDataPreprocessor'
    return config


def build_fusion(
    neck: dict,
    fused_head: dict | None,
    cls_head: dict,
    backbone: Any,
    si_head: Any,
) -> tuple[Any, FusedHead | None]:
    """The neck and any third head, as wide as the two streams."""
    widths = adapter.stage_channels(backbone) or [[cls_head['in_channels']]]
    fusion = MODELS.build(
        dict(neck, si_channels=si_head.channels, video_channels=widths)
    )
    if fused_head is None:
        return fusion, None
    channels = si_head.in_channels, sum(map(sum, widths[-2:]))
    return fusion, FusedHead(cls_head['num_classes'], *channels, **fused_head)


def choose_classifier(model: Any) -> SummedClassifier:
    """The classifier that a recognizer's heads make."""
    head = model.head
    if head.multi_class and isinstance(head.loss_cls, CrossEntropyLoss):
        raise ValueError(
            'multi_class=True needs a loss over sigmoids: '
            "loss_cls=dict(type='BCELossWithLogits')."
        )
    if model.fused_head is None:
        return SummedClassifier(model.si_head, model.cls_head)
    last_but_one = range(len(adapter.residual_stages(model.backbone)))[-2:-1]
    return ThreeHeadClassifier(
        model.si_head, model.cls_head, last_but_one, model.fused_head
    )


def check(
    backbone: dict | None,
    cls_head: dict | None,
    si_head: dict | None,
    neck: dict | None,
    fused_head: dict | None,
) -> None:
    """Refuse parts that make no whole model."""
    if not backbone and not si_head:
        raise ValueError('SAFCARRecognizer needs a backbone or an si_head.')
    if bool(backbone) != bool(cls_head):
        raise ValueError('backbone and cls_head go together; give both.')
    two_streams = bool(backbone and si_head)
    if two_streams != bool(neck) or (fused_head is not None and not neck):
        raise ValueError(
            'With both a backbone and an si_head, give a neck. With one of '
            'them, give no neck and no fused_head.'
        )
