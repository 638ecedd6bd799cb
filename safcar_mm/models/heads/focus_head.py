"""The heads that read the tiles of ``FocusFrames``."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmaction.models import BaseHead
from mmaction.registry import MODELS
from torch import Tensor, nn

from safcar_mm.models.layers.classifier import classifier
from safcar_mm.models.layers.standardise import Standardise

# The scene says where a clip was filmed more than what happens in it.
_SCENE_WEIGHT = 0.25


class TileSummary(nn.Module):
    """How the close views look, vary and drift, and how the scene looks."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.out_channels = 4 * channels
        self.standardise = Standardise(self.out_channels)

    def forward(self, tiles: Tensor) -> Tensor:
        """``(B, 4 * C)`` from ``(B, T + 1, C)``, the scene last."""
        close, scene = tiles[:, :-1], tiles[:, -1]
        time = torch.linspace(-1, 1, close.shape[1], device=tiles.device)
        parts = [
            close.mean(1),
            (close[:, 1:] - close[:, :-1]).abs().mean(1),
            (close * time[:, None]).mean(1),
            scene,
        ]
        x = self.standardise(
            torch.cat(parts, -1), torch.ones_like(scene[:, 0])
        )
        split = 3 * tiles.shape[-1]
        x = torch.cat([x[:, :split], _SCENE_WEIGHT * x[:, split:]], -1)
        # At this length, one learning rate suits a backbone of any width.
        return x * (8 / self.out_channels**0.5)


@MODELS.register_module()
class FocusHead(BaseHead):
    """A linear classifier on the `TileSummary` of a clip.

    Args:
        num_classes: Number of classes.
        in_channels: The backbone's width, which ``FrameBackbone`` supplies.
        dropout_ratio: Dropout before the classifier.
        **kwargs: Those of ``BaseHead``.
    """

    # Its weight among three heads: its logits spread less than the boxes'.
    votes = 2

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        dropout_ratio: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_classes, in_channels, **kwargs)
        self.summary = TileSummary(in_channels)
        self.dropout = nn.Dropout(dropout_ratio)
        self.fc_cls = classifier(self.summary.out_channels, num_classes)

    def forward(self, x: Tensor, num_segs: int, **kwargs: Any) -> Tensor:
        """Logits from ``(B * num_segs, C, H, W)`` features."""
        tiles = x.mean((2, 3)).unflatten(0, (-1, num_segs))
        return self.fc_cls(self.dropout(self.summary(tiles)))


class FocusFusedHead(nn.Module):
    """The third head beside a `FocusHead`, with ``FusedHead``'s arguments."""

    def __init__(
        self,
        num_classes: int,
        si_channels: int,
        video_channels: int,
        dropout_ratio: float = 0.5,
    ) -> None:
        super().__init__()
        self.summary = TileSummary(video_channels)
        self.dropout = nn.Dropout(dropout_ratio)
        width = si_channels + self.summary.out_channels
        self.fc_cls = classifier(width, num_classes)

    def forward(
        self,
        box_features: Tensor,
        grids: Sequence[Tensor],
        inputs: Mapping[str, Tensor],
    ) -> Tensor:
        """Logits from ``(B, C)`` features and a ``(B, T, H, W, C)`` grid."""
        pixels = self.summary(grids[-1].float().mean((2, 3)))
        return self.fc_cls(self.dropout(torch.cat([box_features, pixels], -1)))
