"""Making one backbone instance fast, with its weights and outputs unchanged.

Modules are switched to subclasses of their own class, so parameter names stay
the same and no other model in the process is touched. A fused kernel gives way
to the stock modules wherever it would skip a forward hook.
"""

from collections.abc import Iterable
from typing import Any

import torch
from mmaction.models.backbones import resnet, resnet3d
from mmaction.models.backbones.resnet_tsm import TemporalShift
from mmcv.cnn import ConvModule
from torch import Tensor, nn

from safcar_mm.acceleration.folded_conv import (
    FoldedConv,
    channels_last_format,
    fold_sources,
)
from safcar_mm.acceleration.hardware import fast_path_is_on
from safcar_mm.acceleration.packed_linear import PackedLinear
from safcar_mm.acceleration.temporal_shift import is_tracing, temporal_shift
from safcar_mm.acceleration.winograd import is_plain_conv

_BatchNorm = nn.modules.batchnorm._BatchNorm


class FastTemporalShift(TemporalShift):
    """MMAction2's shift module, without leaving channels-last."""

    def shift(self, x: Tensor, num_segments: int, shift_div: int) -> Tensor:
        return temporal_shift(x, num_segments, shift_div)


class FastConvModule(ConvModule):
    """Runs as one fused kernel whenever no gradient is needed."""

    _folded: FoldedConv | None = None

    def forward(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if args or kwargs or not self.can_fold(x):
            return super().forward(x, *args, **kwargs)
        return self.run_folded(x, relu=self.with_activation)

    def can_fold(self, x: Tensor) -> bool:
        if is_tracing() or self.norm.training:
            return False
        _, *parts = self.modules()
        if any_hooked(parts):
            return False
        # Tensors made in inference mode keep no count of their changes, so
        # nothing would show that a fold had gone stale.
        conv = getattr(self.conv, 'net', self.conv)
        if any(t.is_inference() for t in fold_sources(conv, self.norm)):
            return False
        return not torch.is_grad_enabled() or not (
            x.requires_grad or any(p.requires_grad for p in self.parameters())
        )

    def run_folded(
        self, x: Tensor, *, relu: bool, residual: Tensor | None = None
    ) -> Tensor:
        conv = self.conv
        if isinstance(conv, TemporalShift):
            x = conv.shift(x, conv.num_segments, conv.shift_div)
            conv = conv.net
        if self._folded is None:
            self._folded = FoldedConv()
        return self._folded(x, conv, self.norm, relu=relu, residual=residual)

    def train(self, mode: bool = True) -> 'FastConvModule':
        # Weight averaging writes through `.data`, which no counter records.
        self._folded = None
        return super().train(mode)


class _FastBlock(nn.Module):
    """Folds a residual block's sum and ReLU into its last convolution."""

    def forward(self: Any, x: Tensor) -> Tensor:
        *first, last = (
            getattr(self, name)
            for name in ('conv1', 'conv2', 'conv3')
            if hasattr(self, name)
        )
        foldable = all(conv.can_fold(x) for conv in (*first, last))
        if not foldable or any_hooked([last, self.relu]):
            return super().forward(x)
        identity = x if self.downsample is None else self.downsample(x)
        for conv in first:
            x = conv(x)
        return last.run_folded(x, relu=True, residual=identity)


class FastBasicBlock(_FastBlock, resnet.BasicBlock):
    pass


class FastBottleneck(_FastBlock, resnet.Bottleneck):
    pass


class FastBasicBlock3d(_FastBlock, resnet3d.BasicBlock3d):
    pass


class FastBottleneck3d(_FastBlock, resnet3d.Bottleneck3d):
    pass


_FAST_BLOCKS = {
    fast.__bases__[-1]: fast for fast in _FastBlock.__subclasses__()
}


def accelerate(backbone: nn.Module) -> None:
    """Switch ``backbone`` to channels-last and the fast modules, in place."""
    if not fast_path_is_on():
        return
    # Backwards, so that a block finds its layers switched.
    for module in reversed(list(backbone.modules())):
        if isinstance(module, nn.Conv2d | nn.Conv3d):
            module.to(memory_format=channels_last_format(module.weight))
        elif type(module) is nn.Linear:
            module.__class__ = PackedLinear
        elif type(module) is TemporalShift:
            module.__class__ = FastTemporalShift
        elif _is_conv_norm_relu(module):
            module.__class__ = FastConvModule
        elif type(module) in _FAST_BLOCKS and _is_plain_block(module):
            module.__class__ = _FAST_BLOCKS[type(module)]


def any_hooked(modules: Iterable[nn.Module]) -> bool:
    """Whether calling any of them would run a forward hook or pre-hook."""
    shared = nn.modules.module
    if shared._global_forward_hooks or shared._global_forward_pre_hooks:
        return True
    return any(m._forward_hooks or m._forward_pre_hooks for m in modules)


def _is_conv_norm_relu(module: Any) -> bool:
    if type(module) is not ConvModule:
        return False
    conv = getattr(module.conv, 'net', module.conv)
    return (
        is_plain_conv(conv)
        and module.order == ('conv', 'norm', 'act')
        and not module.with_explicit_padding
        and not module.with_spectral_norm
        and isinstance(module.norm, _BatchNorm)
        and module.norm.affine
        and module.norm.track_running_stats
        and (not module.with_activation or type(module.activate) is nn.ReLU)
    )


def _is_plain_block(block: Any) -> bool:
    return (
        type(block.relu) is nn.ReLU
        and not getattr(block, 'non_local', False)
        and all(
            isinstance(child, FastConvModule)
            for name, child in block.named_children()
            if name.startswith('conv')
        )
    )
