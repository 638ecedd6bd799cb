"""Convolution, BatchNorm, residual sum and ReLU as one inference kernel."""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.fusion import fuse_conv_bn_weights

from safcar_mm.acceleration.winograd import WinogradConv

# With fewer pixels, reading Winograd's larger weights costs what it saves.
_WINOGRAD_MIN_PIXELS = 300
_ONEDNN_DTYPES = (torch.float32, torch.bfloat16)


def channels_last_format(x: Tensor) -> torch.memory_format:
    """The channels-last layout for a tensor of four or five axes."""
    return torch.channels_last if x.ndim == 4 else torch.channels_last_3d


def fold_sources(conv: Any, norm: Any) -> list[Tensor]:
    """The tensors that a fold is made from."""
    sources = [conv.weight, conv.bias, norm.weight, norm.bias]
    sources += [norm.running_mean, norm.running_var]
    return [tensor for tensor in sources if tensor is not None]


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
        x = x.to(compute_dtype(x), memory_format=channels_last_format(x))
        self._refresh(x, conv, norm)
        weight, bias = self._weight, self._bias
        if residual is not None:
            residual = residual.to(x.dtype)
        if weight.is_mkldnn:
            layer = weight, bias, *self._shape
            return _onednn_conv(x, layer, relu, residual)
        shape = conv.stride, conv.padding, conv.dilation, conv.groups
        if relu and x.is_cuda and torch.backends.cudnn.enabled:
            if residual is None:
                return torch.cudnn_convolution_relu(x, weight, bias, *shape)
            return torch.cudnn_convolution_add_relu(
                x, weight, residual, 1, bias, *shape
            )
        if self._winograd is None:
            y = _convolve(x, weight, bias, *shape)
        else:
            y = self._winograd(x)
        if residual is not None:
            y += residual
        return y.relu_() if relu else y

    def _refresh(self, x: Tensor, conv: Any, norm: Any) -> None:
        sources = fold_sources(conv, norm)
        state = [(t.data_ptr(), t._version) for t in sources]
        # Not the batch size: a ragged last chunk would refold every layer.
        key = (x.dtype, x.device, x.shape[1:], *state)
        if key == self._key:
            return
        statistics = norm.running_mean, norm.running_var, norm.eps
        folded, bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, *statistics, norm.weight, norm.bias
        )
        layout = channels_last_format(x)
        weight = folded.detach().to(x.dtype, memory_format=layout)
        self._winograd = None
        if (
            x.is_cpu
            and x.dtype == torch.float32
            and x.numel() >= _WINOGRAD_MIN_PIXELS * conv.in_channels
            and WinogradConv.suits(conv)
        ):
            self._winograd = WinogradConv(conv, (weight, bias))
        elif x.is_cpu and _onednn_fuses(x.ndim, x.dtype):
            self._shape = conv.padding, conv.stride, conv.dilation, conv.groups
            weight = _onednn_weight(x, weight, self._shape)
        self._weight, self._bias = weight, bias.detach().to(x.dtype)
        # Held, so that no later tensor can have the address of one of them.
        self._sources = [tensor.detach() for tensor in sources]
        self._key = key


def _convolve(x: Tensor, *args: Any) -> Tensor:
    return (F.conv2d if x.ndim == 4 else F.conv3d)(x, *args)


@cache
def _onednn_fuses(ndim: int, dtype: torch.dtype) -> bool:
    """Whether PyTorch's private oneDNN ops give what its public ones do."""
    # They took their present form in 2.4.
    if torch.__version__ < '2.4' or dtype not in _ONEDNN_DTYPES:
        return False
    axes = ndim - 2
    shape = [0] * axes, [1] * axes, [1] * axes, 1
    # Small whole numbers, which every dtype holds exactly.
    x = torch.arange(2**ndim, dtype=dtype, device='cpu') % 3 - 1
    x = x.view([2] * ndim)
    x = x.to(memory_format=channels_last_format(x))
    bias = x.new_ones(2)
    plain = _convolve(x, x, bias).to(dtype)
    try:
        layer = _onednn_weight(x, x, shape), bias, *shape
        alone = _onednn_conv(x, layer, True, None)
        summed = _onednn_conv(x, layer, True, plain)
    except (AttributeError, RuntimeError, TypeError):
        return False
    return alone.equal(plain.relu()) and summed.equal(2 * plain.relu())


def _onednn_weight(x: Tensor, weight: Tensor, shape: tuple) -> Tensor:
    """Pack a weight for a padding, stride, dilation and number of groups."""
    pack = torch.ops.mkldnn._reorder_convolution_weight
    return pack(weight, *shape, list(x.shape))


def _onednn_conv(
    x: Tensor, layer: tuple, relu: bool, residual: Tensor | None
) -> Tensor:
    """Apply ``layer``: a packed weight, a bias and the weight's ``shape``."""
    fused = torch.ops.mkldnn._convolution_pointwise
    after: tuple = ('relu' if relu else 'none'), [], ''
    if residual is None:
        return fused(x, *layer, *after)
    return fused.binary(x, residual, *layer, 'add', None, *after)


def compute_dtype(x: Tensor) -> torch.dtype:
    """The dtype that autocast would give a convolution of ``x``."""
    empty = x.new_empty(0, 0)
    return (empty @ empty).dtype
