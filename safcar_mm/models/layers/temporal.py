"""Layers over ``(rows, T, C)`` sequences."""

import torch.nn.functional as F
from torch import Tensor, nn

from safcar_mm.models.layers.temporal_shift import is_tracing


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


class SequenceBatchNorm(nn.BatchNorm1d):
    """Batch normalisation of the last axis."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, 1)).view_as(x)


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
