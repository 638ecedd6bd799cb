"""The third head, which reads the video where the boxes are."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from safcar_mm.models.encoders.box_inputs import Inputs
from safcar_mm.models.encoders.track_geometry import signed_root
from safcar_mm.models.layers.classifier import classifier
from safcar_mm.models.layers.temporal import SequenceBatchNorm


class FusedHead(nn.Module):
    """Classifies the fused features of both streams.

    Beside the box features, it reads the backbone's last two stages: what
    lies under the boxes, and how much that changes from frame to frame.

    Args:
        num_classes: Number of classes.
        si_channels: Width of the pooled box features.
        video_channels: Width of the video grids, summed.
        dropout_ratio: Dropout before the classifier.
    """

    def __init__(
        self,
        num_classes: int,
        si_channels: int,
        video_channels: int,
        dropout_ratio: float = 0.5,
    ) -> None:
        super().__init__()
        self.norm = SequenceBatchNorm(2 * video_channels, affine=False)
        self.dropout = nn.Dropout(dropout_ratio)
        self.fc_cls = classifier(si_channels + 2 * video_channels, num_classes)

    def forward(
        self, box_features: Tensor, grids: Sequence[Tensor], inputs: Inputs
    ) -> Tensor:
        """Logits from ``(B, C)`` features and ``(B, T, H, W, C)`` grids."""
        num_frames = max(grid.shape[1] for grid in grids)
        pooled = []
        for grid in grids:
            weights = _cell_weights(inputs, *grid.shape[1:4]).to(grid.dtype)
            cells = grid.flatten(2, 3)
            # The first frame is compared with the second.
            previous = torch.cat([cells[:, :2][:, -1:], cells[:, :-1]], 1)
            change = (cells - previous).abs()
            both = torch.cat([weights @ cells, weights @ change], -1)
            frames = _nearest(grid.shape[1], num_frames, grid.device)
            pooled.append(both[:, frames, 0].float())
        pixels = self.norm(signed_root(torch.cat(pooled, -1))).mean(1)
        return self.fc_cls(self.dropout(torch.cat([box_features, pixels], -1)))


def _cell_weights(
    inputs: Inputs, frames: int, height: int, width: int
) -> Tensor:
    """``(B, T, 1, H * W)``: each cell's share of the area under boxes.

    A frame with no box in view is weighted evenly.
    """
    boxes, mask = inputs['boxes'], inputs['box_mask']
    nearest = _nearest(boxes.shape[1], frames, boxes.device)
    boxes, mask = boxes[:, nearest], mask[:, nearest]

    def covered(low: Tensor, high: Tensor, cells: int) -> Tensor:
        edges = torch.arange(cells, device=boxes.device)
        ends = torch.stack([low, high])[..., None] * cells - edges
        return ends[1].clamp(0, 1) - ends[0].clamp(0, 1)

    columns = covered(boxes[..., 0], boxes[..., 2], width)
    rows = covered(boxes[..., 1], boxes[..., 3], height) * mask[..., None]
    weights = (rows[..., None] * columns[..., None, :]).amax(2) + 1e-4
    weights = weights.flatten(2)[:, :, None]
    return weights / weights.sum(-1, keepdim=True)


def _nearest(count: int, wanted: int, device: torch.device) -> Tensor:
    """For ``wanted`` even steps of a span, the nearest of ``count`` others."""
    steps = torch.arange(wanted, device=device)
    return (2 * steps + 1) * count // (2 * wanted)
