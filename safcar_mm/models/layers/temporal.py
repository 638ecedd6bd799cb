"""Layers over ``(rows, T, C)`` sequences."""

from typing import Any

import torch
import torch.nn.functional as F
from mmengine.dist import all_reduce, get_world_size
from torch import Tensor, nn

from safcar_mm.acceleration.temporal_shift import is_tracing


def max_over_tracks(x: Tensor) -> Tensor:
    """``(B, N, T, C)`` to ``(B, T, C)``."""
    if not x.is_cpu or is_tracing():
        return x.max(1).values
    # Pooling is vectorised on a CPU, and four times as fast as `max`.
    pooled = F.max_pool2d(x.permute(0, 3, 1, 2), (x.shape[1], 1))
    return pooled.permute(0, 2, 3, 1).squeeze(1)


class TokenNorm(nn.GroupNorm):
    """Layer normalisation over the last axis.

    It is a ``GroupNorm`` of one group because MMAction2's TSM optimizer
    policy, which users' configs inherit, raises on ``LayerNorm``.
    """

    def __init__(self, channels: int) -> None:
        super().__init__(1, channels)

    def forward(self, x: Tensor) -> Tensor:
        shape = (self.num_channels,)
        return F.layer_norm(x, shape, self.weight, self.bias, self.eps)


class TemporalConv(nn.Conv1d):
    """A convolution of length 3 and stride 1 that keeps ``T``."""

    def __init__(
        self, in_channels: int, out_channels: int, dilation: int = 1
    ) -> None:
        super().__init__(
            in_channels,
            out_channels,
            kernel_size=3,
            padding=dilation,
            dilation=dilation,
            bias=False,
        )

    def forward(self, x: Tensor) -> Tensor:
        # As a one-row image the input is channels-last already: no copies.
        (dilation,) = self.dilation
        y = F.conv2d(
            x.unsqueeze(1).permute(0, 3, 1, 2),
            self.weight.unsqueeze(2),
            padding=(0, dilation),
            dilation=(1, dilation),
        )
        return y.permute(0, 2, 3, 1).squeeze(1)


class SequenceBatchNorm(nn.GroupNorm):
    """Batch normalisation of the last axis, over the clips of all processes.

    Its state is ``BatchNorm1d``'s. It does not derive from that, because
    ``sync_bn`` would replace it with a layer for the second axis; and of the
    other norms, MMAction2's TSM optimizer policy knows only ``GroupNorm``.
    """

    momentum = 0.1
    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def __init__(self, channels: int, affine: bool = True) -> None:
        super().__init__(1, channels, affine=affine)
        for name, buffer in nn.BatchNorm1d(channels).named_buffers():
            self.register_buffer(name, buffer)

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, 1)
        if self.training:
            self.num_batches_tracked += 1
            if get_world_size() > 1:
                return self._across_processes(rows).view_as(x)
        state = self.running_mean, self.running_var, self.weight, self.bias
        y = F.batch_norm(rows, *state, self.training, self.momentum, self.eps)
        return y.view_as(x)

    def _across_processes(self, rows: Tensor) -> Tensor:
        # A variance from sums needs float64.
        x = rows.double()
        sums = torch.stack([torch.ones_like(x), x, x * x]).sum(1)
        count, total, squares = _SumOverProcesses.apply(sums)
        mean = total / count
        variance = (squares / count - mean * mean).clamp(min=0)
        with torch.no_grad():
            unbiased = variance * count / (count - 1)
            self.running_mean.lerp_(mean.float(), self.momentum)
            self.running_var.lerp_(unbiased.float(), self.momentum)
        y = ((x - mean) * (variance + self.eps).rsqrt()).to(rows.dtype)
        return y * self.weight + self.bias if self.affine else y


class _SumOverProcesses(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        total = x.clone(memory_format=torch.contiguous_format)
        all_reduce(total)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _SumOverProcesses.apply(gradient)


class EncoderLayer(nn.Module):
    """A pre-norm transformer encoder layer.

    ``nn.MultiheadAttention`` is avoided: MMAction2's TSM optimizer policy
    silently leaves its input projection untrained.
    """

    def __init__(self, channels: int, num_heads: int, dropout: float) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.qkv = nn.Sequential(
            TokenNorm(channels), nn.Linear(channels, 3 * channels)
        )
        self.project = nn.Sequential(
            nn.Linear(channels, channels), nn.Dropout(dropout)
        )
        self.feed_forward = nn.Sequential(
            TokenNorm(channels),
            nn.Linear(channels, 2 * channels),
            nn.ReLU(),
            nn.Linear(2 * channels, channels),
            nn.Dropout(dropout),
        )

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(x).unflatten(-1, (3, self.num_heads, -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind()
        attended = F.scaled_dot_product_attention(query, key, value)
        x = x + self.project(attended.transpose(1, 2).flatten(2))
        return x + self.feed_forward(x)
