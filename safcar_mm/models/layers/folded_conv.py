"""Convolution, BatchNorm, residual sum and ReLU as one inference kernel."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.fusion import fuse_conv_bn_weights

from safcar_mm.kernels.winograd import WinogradConv

# With fewer pixels, reading Winograd's larger weights costs what it saves.
_WINOGRAD_MIN_PIXELS = 300
# oneDNN's fused operators took their present form in PyTorch 2.4.
_HAS_ONEDNN_FUSION = (
    torch.backends.mkldnn.is_available() and torch.__version__ >= '2.4'
)


def channels_last_format(x: Tensor) -> torch.memory_format:
    """The channels-last layout for a tensor of four or five axes."""
    return torch.channels_last if x.ndim == 4 else torch.channels_last_3d


class FoldedConv:
    """Keeps one convolution's folded weights for as long as they are valid."""

    def __init__(self) -> None:
        self._key: tuple | None = None
        self._winograd: WinogradConv | None = None

    def __reduce__(self) -> tuple:
        # Packed weights cannot be copied or pickled, and need not be.
        return type(self), ()

    def __call__(
        self,
        x: Tensor,
        conv: Any,
        norm: Any,
        *,
        relu: bool,
        residual: Tensor | None,
    ) -> Tensor:
        x = x.to(_compute_dtype(x), memory_format=channels_last_format(x))
        self._refresh(x, conv, norm)
        weight, bias = self._weight, self._bias
        if residual is not None:
            residual = residual.to(x.dtype)
        if weight.is_mkldnn:
            fused = torch.ops.mkldnn._convolution_pointwise
            shape = conv.padding, conv.stride, conv.dilation, conv.groups
            after = 'relu' if relu else 'none'
            if residual is None:
                return fused(x, weight, bias, *shape, after, [], '')
            return fused.binary(
                x, residual, weight, bias, *shape, 'add', None, after, [], ''
            )
        shape = conv.stride, conv.padding, conv.dilation, conv.groups
        if relu and x.is_cuda and torch.backends.cudnn.enabled:
            if residual is None:
                return torch.cudnn_convolution_relu(x, weight, bias, *shape)
            return torch.cudnn_convolution_add_relu(
                x, weight, residual, 1, bias, *shape
            )
        if self._winograd is None:
            y = conv._conv_forward(x, weight, bias)
        else:
            y = self._winograd(x)
        if residual is not None:
            y += residual
        return y.relu_() if relu else y

    def _refresh(self, x: Tensor, conv: Any, norm: Any) -> None:
        sources = (
            conv.weight,
            norm.weight,
            norm.bias,
            norm.running_mean,
            norm.running_var,
        )
        # Not the batch size: a ragged last chunk would refold every layer.
        key = (x.dtype, x.device, x.shape[1:], *(t._version for t in sources))
        if key == self._key:
            return
        folded, bias = fuse_conv_bn_weights(
            conv.weight,
            conv.bias,
            norm.running_mean,
            norm.running_var,
            norm.eps,
            norm.weight,
            norm.bias,
        )
        weight = folded.detach().to(
            x.dtype, memory_format=channels_last_format(x)
        )
        self._winograd = None
        if (
            x.is_cpu
            and x.dtype == torch.float32
            and x.numel() >= _WINOGRAD_MIN_PIXELS * conv.in_channels
            and WinogradConv.suits(conv)
        ):
            self._winograd = WinogradConv(conv, (weight, bias))
        elif _HAS_ONEDNN_FUSION and x.is_cpu and x.dtype in _onednn_dtypes():
            weight = torch.ops.mkldnn._reorder_convolution_weight(
                weight,
                conv.padding,
                conv.stride,
                conv.dilation,
                conv.groups,
                list(x.shape),
            )
        self._weight, self._bias = weight, bias.detach().to(x.dtype)
        self._key = key


def _onednn_dtypes() -> tuple[torch.dtype, ...]:
    if torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return torch.float32, torch.bfloat16
    return (torch.float32,)


def _compute_dtype(x: Tensor) -> torch.dtype:
    """The dtype that autocast would give a convolution of ``x``."""
    empty = x.new_empty(0, 0)
    return (empty @ empty).dtype
