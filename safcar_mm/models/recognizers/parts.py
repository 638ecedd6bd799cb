"""Building a recognizer's parts from their configs."""

from typing import Any

from mmaction.registry import MODELS

from safcar_mm.acceleration.fast_path import accelerate


def preprocessor_config(config: dict | None) -> dict:
    """Our preprocessor, in place of an inherited stock one."""
    config = dict(config or {})
    if config.get('type') in (None, 'ActionDataPreprocessor'):
        config['type'] = 'BoxTrackDataPreprocessor'
    return config


def build_optional(config: dict | None) -> Any:
    """A registered model, or ``None`` for no config."""
    return MODELS.build(config) if config else None


def build_backbone(config: dict | None) -> Any:
    """A backbone on the fast path, or ``None`` for no config."""
    if not config:
        return None
    backbone = MODELS.build(config)
    if getattr(backbone, 'pretrained2d', False) and not backbone.pretrained:
        # TSM and Swin would try to load the file `None`.
        backbone.pretrained2d = False
    accelerate(backbone)
    # This applies `frozen_stages`, before an optimizer or a wrapper is built.
    backbone.train()
    return backbone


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
