"""The compiled ops of Faster R-CNN, RetinaNet and DINO, for ``mmcv-lite``."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

import torch
import torchvision.ops
from torch import Tensor

from safcar_mm.compat.import_hooks import after_import

_EXTENSION = 'mmcv._ext'


def supply_missing_ops() -> None:
    """Stand in for mmcv's extension module, unless it is there."""
    if _EXTENSION in sys.modules or find_spec(_EXTENSION):
        return
    extension = module_from_spec(ModuleSpec(_EXTENSION, None))
    vars(extension).update(nms=_nms, __getattr__=_missing_op)
    sys.modules[_EXTENSION] = extension
    # The extension's RoIAlign is a pair of in-place calls, so replace the
    # differentiable function that wraps them.
    after_import('mmcv.ops.roi_align', _replace_roi_align)
    # The hosts turn to these two only on a GPU.
    after_import('mmcv.ops.multi_scale_deform_attn', _replace_attention)
    after_import('mmdet.models.losses.focal_loss', _replace_focal_loss)
    # If MMAction2 came first, this module found no ops and went without a
    # name that MMDetection imports from it.
    if bricks := sys.modules.get('mmcv.cnn.bricks.transformer'):
        name = 'MultiScaleDeformableAttention'
        setattr(bricks, name, getattr(import_module('mmcv.ops'), name))


def _missing_op(name: str) -> Callable[..., NoReturn]:
    if name.startswith('__'):
        raise AttributeError(name)

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise ImportError(
            f'This model needs the compiled op {name}, which mmcv-lite lacks. '
            'Install mmcv in its place, or use a model that does without, '
            'such as Faster R-CNN, RetinaNet or DINO.'
        )

    return refuse


def _nms(
    boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int
) -> Tensor:
    boxes = boxes.float()
    if offset:
        boxes = boxes + boxes.new_tensor([0, 0, offset, offset])
    return torchvision.ops.nms(boxes, scores.float(), iou_threshold)


def _replace_roi_align(host: ModuleType) -> None:
    vars(host).update(roi_align=_roi_align)


def _roi_align(
    features: Tensor,
    rois: Tensor,
    output_size: int | tuple[int, int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    pool_mode: str = 'avg',
    aligned: bool = True,
) -> Tensor:
    if pool_mode != 'avg':
        _missing_op(f'roi_align with pool_mode={pool_mode!r}')()
    return torchvision.ops.roi_align(
        features, rois, output_size, spatial_scale, sampling_ratio, aligned
    )


def _replace_attention(host: Any) -> None:
    def apply(
        value: Tensor,
        shapes: Tensor,
        level_starts: Tensor,
        locations: Tensor,
        weights: Tensor,
        im2col_step: int,
    ) -> Tensor:
        return host.multi_scale_deformable_attn_pytorch(
            value, shapes, locations.type_as(value), weights.type_as(value)
        )

    host.MultiScaleDeformableAttnFunction = SimpleNamespace(apply=apply)


def _replace_focal_loss(host: Any) -> None:
    def from_labels(
        logits: Tensor, labels: Tensor, *args: Any, **kwargs: Any
    ) -> Tensor:
        # The background's label is one past the last class: a row of zeros.
        classes = torch.arange(logits.shape[1], device=labels.device)
        targets = labels[:, None] == classes
        return host.py_sigmoid_focal_loss(logits, targets, *args, **kwargs)

    host.sigmoid_focal_loss = from_labels
