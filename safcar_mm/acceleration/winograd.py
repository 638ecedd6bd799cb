"""3x3 convolution with a quarter of the multiplications.

This is Winograd's F(4x4, 3x3), after Lavin and Gray, "Fast Algorithms for
Convolutional Neural Networks" (2016). Such layers are much of a ResNet's
work, and PyTorch computes them directly on a CPU.

Tiling, padding and the transform along one axis are one sparse matrix, which
is applied as an embedding bag: by far the fastest sparse product at hand.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.polynomial.polynomial import polyfromroots
from scipy import sparse
from torch import Tensor, nn

# Polynomials are multiplied through their values at these and at infinity.
_POINTS = np.array([0, 1, -1, 2, -2])


def _evaluation(terms: int) -> np.ndarray:
    powers = np.vander(_POINTS, terms, increasing=True)
    return np.vstack([powers, np.eye(terms)[-1]])


# Each has a row for each of the six frequencies, and a column a pixel.
_OUTPUT_TRANSFORM = _evaluation(4)
# A row is the polynomial that vanishes at all the other points.
_INPUT_TRANSFORM = np.array(
    [np.r_[polyfromroots(np.delete(_POINTS, i)), 0] for i in range(5)]
    + [polyfromroots(_POINTS)]
)
_SCALES = (_INPUT_TRANSFORM * _evaluation(6)).sum(1, keepdims=True)
_KERNEL_TRANSFORM = torch.tensor(_evaluation(3) / _SCALES).float()
# Few enough to stay in the cache, and enough for efficient matrix products.
_TILES_AT_ONCE = 320


def is_plain_conv(module: nn.Module) -> bool:
    """Whether a layer convolves in 2D or 3D, and does nothing else."""
    # MMCV's wrappers only add support for empty inputs.
    homes = ('torch.nn.modules.conv', 'mmcv.cnn.bricks.wrappers')
    return (
        isinstance(module, nn.Conv2d | nn.Conv3d)
        and type(module).__module__ in homes
        and module.padding_mode == 'zeros'
    )


class WinogradConv(nn.Module):
    """Stands in for a float32 CPU convolution, at inference only.

    Args:
        conv: A layer that it :meth:`suits`.
        parameters: A weight and a bias to use in place of the layer's.
    """

    def __init__(
        self, conv: Any, parameters: tuple[Tensor, Tensor] | None = None
    ) -> None:
        super().__init__()
        weight, bias = parameters or (conv.weight, conv.bias)
        both = torch.kron(_KERNEL_TRANSFORM, _KERNEL_TRANSFORM)
        taps = weight.detach().flatten(2).permute(2, 1, 0).flatten(1)
        self.kernels = (both @ taps).view(36, conv.in_channels, -1)
        no_bias = taps.new_zeros(conv.out_channels)
        self.bias = no_bias if bias is None else bias.detach()

    @staticmethod
    def suits(module: Any) -> bool:
        """Whether a layer is 3x3 in each frame, and wide enough to gain."""
        if not is_plain_conv(module):
            return False
        time = len(module.kernel_size) - 2
        return (
            module.kernel_size == (1,) * time + (3, 3)
            and module.padding == (0,) * time + (1, 1)
            and {*module.stride, *module.dilation} == {1}
            and module.groups == 1
            and min(module.in_channels, module.out_channels) >= 64
        )

    def forward(self, maps: Tensor) -> Tensor:
        """Convolve ``(B, C, ..., H, W)``; the result is channels-last."""
        lines = maps.movedim(1, -1).contiguous()
        *frames, height, width, channels = lines.shape
        batch = math.prod(frames)
        result = maps.new_empty(batch * height, width, len(self.bias))
        for band in _bands(batch, height, width):
            tiles = band.across(band.down(lines)).view(36, -1, channels)
            mixed = torch.bmm(tiles, self.kernels)
            pixels = band.back_down(band.back_across(mixed))
            target = result[band.lines]
            torch.add(pixels.view_as(target), self.bias, out=target)
        return result.view(*frames, height, width, -1).movedim(-1, 1)


class _SparseProduct:
    """Multiplies a tensor, cut into as many rows as it has columns."""

    def __init__(self, matrix: sparse.spmatrix) -> None:
        matrix = sparse.csr_matrix(matrix, dtype=np.float32)
        matrix.eliminate_zeros()
        self.columns = matrix.shape[1]
        self.indices = torch.from_numpy(matrix.indices)
        self.offsets = torch.from_numpy(matrix.indptr)
        self.values = torch.from_numpy(matrix.data)

    def __call__(self, dense: Tensor) -> Tensor:
        return nn.functional.embedding_bag(
            self.indices,
            dense.view(self.columns, -1),
            self.offsets,
            mode='sum',
            per_sample_weights=self.values,
            include_last_offset=True,
        )


class _Band(NamedTuple):
    """Some rows of tiles: the transforms in order, and the lines they fill."""

    down: _SparseProduct
    across: _SparseProduct
    back_across: _SparseProduct
    back_down: _SparseProduct
    lines: slice


@lru_cache(maxsize=64)
def _bands(batch: int, height: int, width: int) -> list[_Band]:
    down, back_down = (
        sparse.block_diag([_tiling(transform, height)] * batch, 'csr')
        for transform in (_INPUT_TRANSFORM, _OUTPUT_TRANSFORM)
    )
    rows, columns = down.shape[0] // 6, -(-width // 4)
    count = min(rows, -(-rows * columns // _TILES_AT_ONCE))
    bands = []
    for chosen in np.array_split(np.arange(6 * rows).reshape(rows, 6), count):
        # Every line of the batch that these rows of tiles write.
        back = back_down[chosen.ravel()]
        lines = slice(back.indices.min(), back.indices.max() + 1)
        bands.append(
            _Band(
                _SparseProduct(down[chosen.ravel()]),
                *_across(len(chosen), width),
                _SparseProduct(back[:, lines].T),
                lines,
            )
        )
    return bands


@lru_cache(maxsize=64)
def _across(rows: int, width: int) -> tuple[_SparseProduct, _SparseProduct]:
    # (row, frequency down, column, frequency across) to frequencies first.
    grid = np.arange(rows * 36 * -(-width // 4)).reshape(rows, 6, -1, 6)
    order = grid.transpose(1, 3, 0, 2).ravel()
    there, back = (
        sparse.block_diag([_tiling(transform, width)] * 6 * rows, 'csr')[order]
        for transform in (_INPUT_TRANSFORM, _OUTPUT_TRANSFORM)
    )
    return _SparseProduct(there), _SparseProduct(back.T)


def _tiling(transform: np.ndarray, size: int) -> sparse.csr_matrix:
    """A transform for each tile along an axis: (tile, frequency) by pixel."""
    tiles, span = -(-size // 4), transform.shape[1]
    matrix = np.zeros((tiles, 6, 4 * tiles + 2))
    for tile in range(tiles):
        matrix[tile, :, 4 * tile : 4 * tile + span] = transform
    # Columns outside the picture would only meet its zero padding.
    margin = (span - 4) // 2
    inside = matrix[..., margin : margin + size]
    return sparse.csr_matrix(inside.reshape(-1, size))
