"""Building a recognizer's parts from their configs."""

from typing import Any

import torch
from mmaction.models import CrossEntropyLoss
from mmaction.registry import MODELS

from safcar_mm.models.backbones import adapter
from safcar_mm.models.backbones.frames import FrameBackbone
from safcar_mm.models.heads import classifiers
from safcar_mm.models.heads.focus_head import FocusFusedHead
from safcar_mm.models.heads.fused_head import FusedHead


def preprocessor_config(config: dict | None) -> dict:
    """Our preprocessor, in place of an inherited stock one."""
    config = dict(config or {})
    if config.get('type') in (None, 'ActionDataPreprocessor'):
        config['type'] = 'BoxTrackDataPreprocessor'
    return config


def add_parts(
    model: Any,
    backbone: dict | None,
    cls_head: dict | None,
    si_head: dict | None,
    neck: dict | None,
    fused_head: dict | None,
) -> classifiers.SummedClassifier:
    """Give ``model`` a module or ``None`` under each of these names.

    Returns:
        The classifier that its heads make.
    """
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

    model.backbone = None
    if backbone:
        model.backbone = adapter.build_backbone(backbone, fused=two_streams)
    if isinstance(model.backbone, FrameBackbone):
        model.data_preprocessor.mean = torch.tensor(model.backbone.pixel_mean)
        model.data_preprocessor.std = torch.tensor(model.backbone.pixel_std)
    third: Any = FusedHead
    if cls_head and cls_head['type'] == 'FocusHead':
        cls_head = {'in_channels': model.backbone.out_channels, **cls_head}
        # Tiles have their own windows, so no cell of theirs lies under a box.
        third = FocusFusedHead
    if si_head and cls_head:
        si_head = {'num_classes': cls_head['num_classes'], **si_head}
    boxes: Any = MODELS.build(si_head) if si_head else None
    model.si_head, model.neck, model.fused_head = boxes, None, None
    widths = adapter.stage_channels(model.backbone)
    if neck and cls_head:
        widths = widths or [[cls_head['in_channels']]]
        model.neck = MODELS.build(
            dict(neck, si_channels=boxes.channels, video_channels=widths)
        )
        if fused_head is not None:
            channels = boxes.in_channels, sum(map(sum, widths[-2:]))
            model.fused_head = third(
                cls_head['num_classes'], *channels, **fused_head
            )
    # Built last: TSM's optimizer policy takes the last linear layer for the
    # classifier.
    model.cls_head = MODELS.build(cls_head) if cls_head else None
    head = model.head
    if head.multi_class and isinstance(head.loss_cls, CrossEntropyLoss):
        raise ValueError(
            'multi_class=True needs a loss over sigmoids: '
            "loss_cls=dict(type='BCELossWithLogits')."
        )
    if fused_head is None:
        return classifiers.SummedClassifier(boxes, model.cls_head)
    last_but_one = range(len(widths))[-2:-1]
    return classifiers.ThreeHeadClassifier(
        boxes, model.cls_head, last_but_one, model.fused_head
    )
