"""The paper's SI pathway: a TCN over concatenated boxes (section 4.4)."""

import torch
from torch import Tensor, nn

from safcar_mm.models.encoders.box_inputs import BoxInputs, TrackFeatures
from safcar_mm.models.layers.temporal import (
    EncoderLayer,
    SequenceBatchNorm,
    TemporalConv,
)

NUM_STAGES = 4


class TCNEncoder(nn.Module):
    """Four stages of two convolutions each.

    Args:
        num_slots: The paper's ``N``.
        channels: Width.
        residual: Whether each stage has a skip connection.
        num_encoder_layers: Transformer layers that end the last stage.
    """

    def __init__(
        self,
        num_slots: int,
        channels: int,
        *,
        residual: bool,
        num_encoder_layers: int,
    ) -> None:
        super().__init__()
        self.num_slots = num_slots
        self.stem = nn.Sequential(
            *_conv_norm(5 * num_slots, channels), nn.ReLU()
        )
        depths = [0] * (NUM_STAGES - 1) + [num_encoder_layers]
        self.stages = nn.ModuleList(
            _Stage(channels, residual, depth) for depth in depths
        )

    def embed(self, inputs: BoxInputs) -> TrackFeatures:
        """Each slot gives its four corners and whether it is filled."""
        slots = inputs.boxes.shape[2]
        if slots != self.num_slots:
            raise ValueError(
                f'The pipeline gives {slots} slots and si_head.num_slots is '
                f'{self.num_slots}. Give LoadBoxTracks as many `slots`.'
            )
        mask = inputs.box_mask.unsqueeze(-1)
        corners = torch.where(mask, 2 * inputs.boxes - 1, 0)
        frames = torch.cat([corners, mask.to(corners.dtype)], -1).flatten(2)
        return TrackFeatures(self.stem(frames))


class PresenceEncoder(TCNEncoder):
    """A baseline that sees only which slots are ever filled."""

    def embed(self, inputs: BoxInputs) -> TrackFeatures:
        filled = inputs.box_mask.any(1, keepdim=True)
        return super().embed(
            inputs._replace(
                boxes=torch.zeros_like(inputs.boxes),
                box_mask=filled.expand_as(inputs.box_mask),
            )
        )


class _Stage(nn.Module):
    def __init__(self, channels: int, residual: bool, depth: int) -> None:
        super().__init__()
        self.residual = residual
        self.convs = nn.Sequential(
            *_conv_norm(channels, channels),
            nn.ReLU(),
            *_conv_norm(channels, channels),
        )
        self.encoder = nn.Sequential(
            *(EncoderLayer(channels, 4, dropout=0.1) for _ in range(depth))
        )

    def forward(self, features: TrackFeatures) -> TrackFeatures:
        y: Tensor = self.convs(features.x)
        if self.residual:
            y = y + features.x
        return TrackFeatures(self.encoder(y.relu()))


def _conv_norm(in_channels: int, out_channels: int) -> list[nn.Module]:
    return [
        TemporalConv(in_channels, out_channels),
        SequenceBatchNorm(out_channels),
    ]
