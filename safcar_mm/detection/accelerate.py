"""Rewriting a loaded detector so that it gives its results sooner."""

from collections.abc import Callable
from typing import Any

import torch
from mmcv.cnn import fuse_conv_bn
from mmcv.ops import nms
from mmdet.models import ConvFCBBoxHead, ResNet, RPNHead
from mmengine.utils import apply_to
from torch import Tensor, nn

from safcar_mm.acceleration.winograd import WinogradConv
from safcar_mm.detection.roi_align import BagRoIExtractor


def accelerate(model: Any, device: torch.device, dtype: torch.dtype) -> None:
    """Rewrite a model that is on ``device``, for inference only.

    Each rewrite applies to the layers that it knows and leaves the rest.
    """
    for module in list(model.modules()):
        if isinstance(module, ResNet) and _has_plain_convolutions(module):
            fuse_conv_bn(module)
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            weight = module.weight.data
            module.weight.data = weight.to(memory_format=torch.channels_last)
    if head := getattr(model, 'bbox_head', None):
        # Some heads `view` their own outputs, which needs the usual layout.
        head.register_forward_hook(
            lambda _, __, maps: _each_tensor(Tensor.contiguous, maps)
        )
    if device.type != 'cpu':
        return
    _substitute(model, BagRoIExtractor)
    if dtype == torch.float32:
        _substitute(model, WinogradConv)
    for module in model.modules():
        if isinstance(module, RPNHead):
            _shorten_nms(module.test_cfg)


def lower_precision(
    model: Any, device: torch.device, dtype: torch.dtype
) -> None:
    """Run the heavy layers in ``dtype``, from and to float32."""
    for module in _feature_layers(model):
        _autocast(module, device, dtype)


def _each_tensor(change: Callable[[Tensor], Tensor], nested: Any) -> Any:
    return apply_to(nested, torch.is_tensor, change)


def _shorten_nms(settings: Any) -> None:
    """NMS takes quadratic time, so give it fewer proposals at once."""
    plain = set(settings.nms) == {'type', 'iou_threshold'}
    if not plain or settings.nms.type != 'nms':
        return
    if 4 * settings.max_per_img <= settings.get('nms_pre', 0):
        settings.nms.update(type=leading_nms, wanted=settings.max_per_img)
    else:
        # One pyramid level at a time.
        settings.nms.update(split_thr=1)


def leading_nms(
    boxes: Tensor, scores: Tensor, iou_threshold: float, wanted: int
) -> tuple[Tensor, Tensor]:
    """The first ``wanted`` results of NMS, which weaker boxes cannot alter."""
    ranked = scores.argsort(descending=True, stable=True)
    count = 3 * wanted
    while True:
        best = ranked[:count]
        found, kept = nms(boxes[best], scores[best], iou_threshold)
        if len(kept) >= wanted or count >= len(ranked):
            return found[:wanted], best[kept[:wanted]]
        count *= 2


def _has_plain_convolutions(model: nn.Module) -> bool:
    """A subclass may standardise its weights, which would undo a fold."""
    convs = [m for m in model.modules() if isinstance(m, nn.Conv2d)]
    return all(type(conv) is nn.Conv2d for conv in convs)


def _substitute(model: nn.Module, stand_in: Any) -> None:
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if stand_in.suits(child):
                setattr(parent, name, stand_in(child))


def _feature_layers(model: Any) -> list[nn.Module]:
    """The heavy layers. None sees a coordinate, so boxes stay in float32."""
    layers = [getattr(model, name, None) for name in ('backbone', 'neck')]
    for module in model.modules():
        if isinstance(module, RPNHead):
            layers.append(module.rpn_conv)
        elif isinstance(module, ConvFCBBoxHead):
            layers += [*module.shared_convs, *module.shared_fcs]
    return [layer for layer in layers if layer is not None]


def _autocast(
    module: nn.Module, device: torch.device, dtype: torch.dtype
) -> None:
    # Autocast would otherwise convert these weights again for every batch.
    for layer in module.modules():
        if type(layer) in (nn.Conv2d, nn.Linear):
            layer.to(dtype)
    stock = module.forward

    def forward(*args: Any, **kwargs: Any) -> Any:
        with torch.autocast(device.type, dtype):
            return _each_tensor(Tensor.float, stock(*args, **kwargs))

    vars(module).update(forward=forward)
