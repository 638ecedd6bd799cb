"""RoIAlign for the CPU, as weighted sums of whole channel vectors.

The compiled kernels interpolate one channel at a time. A bin is a fixed blend
of a few pixels, the same for every channel, which is an embedding bag.
"""

from collections.abc import Sequence
from typing import Any

import torch
from mmcv.ops import RoIAlign
from mmdet.models.roi_heads import SingleRoIExtractor
from torch import Tensor, nn


class BagRoIExtractor(nn.Module):
    """Stands in for a ``SingleRoIExtractor``, at inference only."""

    def __init__(self, stock: SingleRoIExtractor) -> None:
        super().__init__()
        self.stock = stock
        self.num_inputs = stock.num_inputs

    @staticmethod
    def suits(module: Any) -> bool:
        """Whether an extractor uses RoIAlign with MMDetection's defaults."""
        return type(module) is SingleRoIExtractor and all(
            type(layer) is RoIAlign
            and (layer.sampling_ratio, layer.pool_mode) == (0, 'avg')
            and layer.aligned
            for layer in module.roi_layers
        )

    def forward(self, pyramid: Sequence[Tensor], rois: Tensor) -> Tensor:
        """Pool ``(R, 5)`` rows of image and corners to ``(R, C, h, w)``."""
        layers = self.stock.roi_layers
        channels = pyramid[0].shape[1]
        pooled = rois.new_empty(len(rois), *layers[0].output_size, channels)
        levels = self.stock.map_roi_levels(rois, len(pyramid))
        for level in levels.unique().tolist():
            rows = torch.where(levels == level)[0]
            _pool(pyramid[level], rois[rows], layers[level], pooled, rows)
        return pooled.permute(0, 3, 1, 2).contiguous()


def _pool(
    maps: Tensor, rois: Tensor, layer: RoIAlign, pooled: Tensor, rows: Tensor
) -> None:
    _, channels, height, width = maps.shape
    pixels = maps.permute(0, 2, 3, 1).reshape(-1, channels)
    x1, y1, x2, y2 = (rois[:, 1:] * layer.spatial_scale - 0.5).unbind(1)
    ys, y_weights, y_taps = _taps(y1, y2, layer.output_size[0], height)
    xs, x_weights, x_taps = _taps(x1, x2, layer.output_size[1], width)
    ys = (ys + rois[:, 0, None, None].long() * height) * width
    # Regions of like shape go together, so that none is padded with zeros.
    shapes = y_taps * (width + 2) + x_taps
    for shape in shapes.unique().tolist():
        alike = torch.where(shapes == shape)[0]
        tall, wide = divmod(shape, width + 2)
        # Both broadcast to (regions, h, w, tall, wide).
        down = (alike, slice(None), None, slice(tall), None)
        across = (alike, None, slice(None), None, slice(wide))
        bins = nn.functional.embedding_bag(
            (ys[down] + xs[across]).reshape(-1, tall * wide),
            pixels,
            per_sample_weights=(y_weights[down] * x_weights[across]).reshape(
                -1, tall * wide
            ),
            mode='sum',
        )
        pooled.index_copy_(0, rows[alike], bins.view(-1, *pooled.shape[1:]))


def _taps(
    start: Tensor, end: Tensor, bins: int, size: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Along one axis: each bin's pixels, their weights, and how many count."""
    length = ((end - start) / bins)[:, None, None]
    count = length.ceil().clamp(min=1)
    steps = torch.arange(int(count.max()))
    within = torch.arange(bins)[:, None] + (steps + 0.5) / count
    samples = start[:, None, None] + within * length
    used = (steps < length) & (samples >= -1) & (samples <= size)
    samples = samples.clamp(0, size - 1)
    # Samples are at most a pixel apart, so n of them touch n + 1 pixels.
    pixels = samples[..., :1].floor() + torch.arange(len(steps) + 1)
    nearness = 1 - (samples[..., None, :] - pixels[..., None]).abs()
    weights = (nearness.clamp(min=0) * used[..., None, :]).sum(-1) / count
    taps = (count.flatten().long() + 1).clamp(max=size + 1)
    return pixels.long().clamp(max=size - 1), weights, taps
