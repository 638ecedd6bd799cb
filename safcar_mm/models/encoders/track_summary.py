"""A second opinion on a clip, from each track's statistics over time."""

import torch
from torch import Tensor, nn

from safcar_mm.models.encoders import track_geometry as geometry
from safcar_mm.models.layers.standardise import Standardise


class TrackSummary(nn.Module):
    """One layer on where each track is, how far it moves and how fast.

    It makes other mistakes than the TCN, and needs fewer clips to learn.

    Args:
        num_categories: Known categories.
        channels: Width.
        input_dropout: Chance that a statistic is hidden in training.
    """

    def __init__(
        self, num_categories: int, channels: int, input_dropout: float
    ) -> None:
        super().__init__()
        self.standardise = Standardise(geometry.SUMMARY_CHANNELS)
        self.dropout = nn.Dropout(input_dropout)
        self.linear = nn.Linear(
            geometry.SUMMARY_CHANNELS + num_categories, channels
        )

    def forward(
        self, xyxy: Tensor, num_frames: Tensor, category: Tensor, real: Tensor
    ) -> Tensor:
        """``(P, C)`` from ``(P, S, 4)`` tracks and one-hot categories."""
        x = self.standardise(geometry.summary_features(xyxy, num_frames), real)
        return self.linear(torch.cat([self.dropout(x), category], -1)).relu()
