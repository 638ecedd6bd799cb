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
        fine_channels: Those of ``Tracks.fine``.
    """

    def __init__(
        self,
        num_categories: int,
        channels: int,
        input_dropout: float,
        fine_channels: int,
    ) -> None:
        super().__init__()
        width = geometry.SUMMARY_CHANNELS + fine_channels
        self.standardise = Standardise(width)
        self.dropout = nn.Dropout(input_dropout)
        self.linear = nn.Linear(width + num_categories, channels)

    def forward(
        self,
        tracks: geometry.Tracks,
        num_frames: Tensor,
        category: Tensor,
        real: Tensor,
    ) -> Tensor:
        """``(P, C)`` from tracks and their one-hot categories."""
        x = geometry.summary_features(tracks.xyxy, num_frames)
        x = self.standardise(torch.cat([x, tracks.fine.mean(1)], -1), real)
        return self.linear(torch.cat([self.dropout(x), category], -1)).relu()
