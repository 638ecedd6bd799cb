"""Putting input channels of very different spreads on one scale."""

import torch
from mmengine.dist import all_reduce
from torch import Tensor, nn

# Variances well below this are scaled down, not up.
_FLOOR = 0.01
# The variance at which a channel passes unchanged.
_NEUTRAL_VARIANCE = ((1 + (1 - 4 * _FLOOR) ** 0.5) / 2) ** 2


class Standardise(nn.Module):
    """Centres and scales the last axis by all the rows that training has seen.

    Unlike BatchNorm, it skips padding, takes a batch of one row, and silences
    a channel that never varied, whose weights have learned nothing.
    """

    count: Tensor
    mean: Tensor
    mean_square: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer('count', torch.zeros(()))
        self.register_buffer('mean', torch.zeros(channels))
        self.register_buffer(
            'mean_square', torch.full((channels,), _NEUTRAL_VARIANCE)
        )

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        """Scale ``(P, ..., C)`` rows, of which ``real`` ``(P,)`` count."""
        if self.training:
            self._observe(x.detach().view(len(x), -1, x.shape[-1]), real)
        variance = (self.mean_square - self.mean.square()).clamp(min=0)
        return (x - self.mean) * (variance.sqrt() / (variance + _FLOOR))

    def _observe(self, x: Tensor, real: Tensor) -> None:
        weights = real.to(x.dtype)
        sums = [
            weights.sum()[None],
            weights @ (x.mean(1) - self.mean),
            weights @ (x.square().mean(1) - self.mean_square),
        ]
        # Every process must scale alike, and only one's buffers are saved.
        total = torch.cat(sums)
        all_reduce(total)
        self.count += total[0]
        shifts = total[1:].view(2, -1) / self.count.clamp(min=1)
        self.mean += shifts[0]
        self.mean_square += shifts[1]
