"""The third head, on the fused features of both streams."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from safcar_mm.models.backbone_adapter import edit_features


class FusedHead(nn.Module):
    """Classifies the fused features, and weighs the three heads' logits.

    Args:
        num_classes: Number of classes.
        si_channels: Width of the pooled box features.
        video_channels: Width of the video features, over all pathways.
        dropout_ratio: Dropout before the classifier.
        weights: The share of ``boxes``, ``video`` and ``fused`` in the
            prediction.
    """

    def __init__(
        self,
        num_classes: int,
        si_channels: int,
        video_channels: int,
        dropout_ratio: float = 0.5,
        weights: Mapping[str, float] | None = None,
        box_pooling: bool = False,
        stream_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.weights = dict(weights or dict(boxes=1.0, video=1.0, fused=1.0))
        self.box_pooling = box_pooling
        self.stream_dropout = stream_dropout
        self.dropout = nn.Dropout(dropout_ratio)
        self.fc_cls = nn.Linear(si_channels + video_channels, num_classes)
        nn.init.normal_(self.fc_cls.weight, std=0.001)
        nn.init.zeros_(self.fc_cls.bias)

    def forward(
        self, boxes: Tensor, video: Any, inputs: Mapping[str, Tensor]
    ) -> Tensor:
        """Logits from ``(B, C)`` box features and a backbone's output."""
        pooled = []

        def pool(pathway: int, grid: Tensor) -> Tensor:
            if self.box_pooling:
                weights = _box_weights(inputs, *grid.shape[1:4])
                pooled.append((grid * weights[..., None]).sum((1, 2, 3)))
            else:
                pooled.append(grid.float().mean((1, 2, 3)))
            return grid

        edit_features(video, boxes.shape[0], pool)
        pixels = torch.cat(pooled, -1)
        if self.training and self.stream_dropout:
            draw = torch.rand_like(boxes[:, :1])
            boxes = boxes * (draw > self.stream_dropout)
            pixels = pixels * (draw < 1 - self.stream_dropout)
        return self.fc_cls(self.dropout(torch.cat([boxes, pixels], -1)))

    def combine(self, logits: Mapping[str, Tensor]) -> Tensor:
        """The weighted mean of the three heads' logits."""
        terms = [logits[name] * w for name, w in self.weights.items()]
        return torch.stack(terms).sum(0) / sum(self.weights.values())


def _box_weights(
    inputs: Mapping[str, Tensor], frames: int, height: int, width: int
) -> Tensor:
    """``(B, T, H, W)`` weights, summing to 1, of the cells under a box."""
    boxes, mask = inputs['boxes'], inputs['box_mask']
    steps = torch.arange(frames, device=boxes.device)
    nearest = (2 * steps + 1) * boxes.shape[1] // (2 * frames)
    boxes, mask = boxes[:, nearest], mask[:, nearest]

    def covered(low: Tensor, high: Tensor, cells: int) -> Tensor:
        edges = torch.arange(cells, device=boxes.device)
        ends = (torch.stack([low, high])[..., None] * cells - edges).clamp(
            0, 1
        )
        return ends[1] - ends[0]

    columns = covered(boxes[..., 0], boxes[..., 2], width)
    rows = covered(boxes[..., 1], boxes[..., 3], height) * mask[..., None]
    weights = (rows[..., None] * columns[..., None, :]).amax(2) + 1e-4
    return weights / weights.sum((1, 2, 3), keepdim=True)
