"""3x3 convolution with a quarter of the multiplications.

This is Winograd's F(4x4, 3x3), after Lavin and Gray, "Fast Algorithms for
Convolutional Neural Networks" (2016). Such layers are most of a detector's
work, and PyTorch computes them directly on a CPU.
"""

from itertools import product

import torch
from torch import Tensor, nn

_KERNEL_TRANSFORM = torch.tensor(
    [
        [1 / 4, 0, 0],
        [-1 / 6, -1 / 6, -1 / 6],
        [-1 / 6, 1 / 6, -1 / 6],
        [1 / 24, 1 / 12, 1 / 6],
        [1 / 24, -1 / 12, 1 / 6],
        [0, 0, 1],
    ]
)
_INPUT_TRANSFORM = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_OUTPUT_TRANSFORM = torch.tensor(
    [
        [1.0, 1, 1, 1, 1, 0],
        [0, 1, -1, 2, -2, 0],
        [0, 1, 1, 4, 4, 0],
        [0, 1, -1, 8, -8, 1],
    ]
)
# Few enough to stay in the cache, and enough for efficient matrix products.
_TILES_AT_ONCE = 160


class WinogradConv(nn.Module):
    """Stands in for a float32 CPU convolution, at inference only."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        weight = conv.weight.detach().permute(2, 3, 1, 0)
        self.kernels = _transform(_KERNEL_TRANSFORM, weight)
        no_bias = weight.new_zeros(conv.out_channels)
        self.bias = no_bias if conv.bias is None else conv.bias.detach()

    @staticmethod
    def suits(module: nn.Module) -> bool:
        """Whether a layer is a plain 3x3 convolution, wide enough to gain."""
        return (
            type(module) is nn.Conv2d
            and module.kernel_size == (3, 3)
            and module.stride == module.padding == module.dilation == (1, 1)
            and (module.groups, module.padding_mode) == (1, 'zeros')
            and min(module.in_channels, module.out_channels) >= 64
        )

    def forward(self, maps: Tensor) -> Tensor:
        """Convolve ``(B, C, H, W)``; the result is channels-last."""
        batch, _, height, width = maps.shape
        rows, columns = -(-height // 4), -(-width // 4)
        margins = (0, 0, 1, 4 * columns - width + 1, 1, 4 * rows - height + 1)
        padded = nn.functional.pad(maps.permute(0, 2, 3, 1), margins)
        result = maps.new_empty(batch, rows, 4, columns, 4, len(self.bias))
        # Both are (tile height, tile width, B, rows, columns, C).
        inputs = padded.unfold(1, 6, 4).unfold(2, 6, 4)
        inputs = inputs.permute(4, 5, 0, 1, 2, 3)
        outputs = result.permute(2, 4, 0, 1, 3, 5)
        band = max(1, _TILES_AT_ONCE // columns)
        group = max(1, band // rows)
        for image, row in product(
            range(0, batch, group), range(0, rows, band)
        ):
            part = (..., slice(image, image + group), slice(row, row + band))
            part += (slice(None), slice(None))
            tiles = _transform(_INPUT_TRANSFORM, inputs[part]).flatten(1, 3)
            mixed = torch.bmm(tiles, self.kernels).unflatten(0, (6, 6))
            tiles = _transform(_OUTPUT_TRANSFORM, mixed)
            target = outputs[part]
            torch.add(tiles.view(target.shape), self.bias, out=target)
        result = result.view(batch, 4 * rows, 4 * columns, -1)
        return result[:, :height, :width].contiguous().permute(0, 3, 1, 2)


def _transform(matrix: Tensor, tiles: Tensor) -> Tensor:
    """``M X M^T`` over the first two axes, which come back merged."""
    half = matrix @ tiles.reshape(len(tiles), -1)
    whole = matrix @ half.view(len(matrix), len(tiles), -1)
    return whole.view(-1, *tiles.shape[2:])
