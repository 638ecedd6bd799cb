"""Our SI pathway: one TCN shared by all tracks, which exchange features."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from safcar_mm.acceleration.temporal_shift import is_tracing
from safcar_mm.models.encoders import track_geometry as geometry
from safcar_mm.models.encoders.box_inputs import BoxInputs, TrackFeatures
from safcar_mm.models.encoders.track_summary import TrackSummary
from safcar_mm.models.layers.standardise import Standardise
from safcar_mm.models.layers.temporal import (
    TemporalConv,
    TokenNorm,
    max_over_tracks,
)


class RelationalEncoder(nn.Module):
    """Encodes any number of tracks, in any order.

    A track starts from its own motion, its category and its relation to its
    nearest neighbours. In two of the four stages, it also receives the
    maximum over all tracks of its clip.

    Args:
        num_categories: Known categories. An unknown one embeds as zero.
        channels: Width.
        summary_channels: Width of the ``TrackSummary``; 0 for none.
        input_dropout: Chance that training hides one of a track's own inputs
            for the whole clip.
        fine_motion: Also read how much a track moves within each step.
    """

    def __init__(
        self,
        num_categories: int,
        channels: int,
        summary_channels: int,
        input_dropout: float,
        fine_motion: bool = False,
    ) -> None:
        super().__init__()
        self.num_categories = num_categories
        self.fine_motion = fine_motion
        fine = geometry.FINE_CHANNELS if fine_motion else 0
        self.standardise = Standardise(geometry.MOTION_CHANNELS + fine)
        self.dropout = nn.Dropout(input_dropout)
        self.motion = nn.Linear(
            geometry.MOTION_CHANNELS + fine + num_categories, channels
        )
        self.relation = nn.Linear(
            geometry.RELATION_CHANNELS + 2 * num_categories, channels // 2
        )
        self.merge_relations = nn.Linear(channels // 2, channels)
        self.stages = nn.ModuleList(
            [
                _Stage(channels, dilation=1),
                _Stage(channels, dilation=2, exchange=True),
                _Stage(channels, dilation=4),
                _Stage(channels, dilation=1, exchange=True, last=True),
            ]
        )
        self.summary = None
        if summary_channels:
            self.summary = TrackSummary(
                num_categories, summary_channels, input_dropout, fine
            )

    def embed(self, inputs: BoxInputs) -> TrackFeatures:
        """One row a track."""
        present = inputs.box_mask.any(1)
        rows, members = _pack(present)
        owners = rows // present.shape[1]
        tracks = geometry.resample(
            *(x.transpose(1, 2).flatten(0, 1)[rows] for x in inputs[:3]),
            fine_motion=self.fine_motion,
        )
        real = present.flatten()[rows]
        spans = inputs.box_frames[:, -1] - inputs.box_frames[:, 0]
        num_frames = spans[owners].abs() + 1

        known = torch.arange(1, self.num_categories + 1, device=rows.device)
        # An empty clip's one row must not tell which slot it came from.
        categories = inputs.box_categories.flatten()[rows] * real
        category = (categories[:, None] == known).to(tracks.xyxy.dtype)

        motion = geometry.motion_features(tracks, num_frames)
        own = torch.cat(
            [
                self.standardise(motion, real),
                category[:, None].expand(-1, geometry.NUM_STEPS, -1),
            ],
            -1,
        )
        x = self.motion(own * self.dropout(torch.ones_like(own[:, :1])))

        candidates = members[owners]
        itself = torch.arange(rows.shape[0], device=rows.device)[:, None]
        others = present[owners] & (candidates != itself)
        x = x + self._relate(tracks.xyxy, category, candidates, others)

        summary = None
        if self.summary is not None:
            each = self.summary(tracks, num_frames, category, real)
            summary = TrackFeatures(each[:, None], members).tokens()[:, 0]
        return TrackFeatures(x, members, owners, summary)

    def _relate(
        self, xyxy: Tensor, category: Tensor, candidates: Tensor, valid: Tensor
    ) -> Tensor:
        """``(P, S, C)``: what each track learns from its nearest others."""
        neighbours, real = geometry.nearest_tracks(xyxy, candidates, valid)
        theirs = category[neighbours]
        pair = torch.cat([theirs, category[:, None].expand_as(theirs)], -1)
        # Categories do not change over time, so their share is computed once.
        weight, split = self.relation.weight, geometry.RELATION_CHANNELS
        steady = F.linear(pair, weight[:, split:], self.relation.bias)
        steady = steady.masked_fill(~real[..., None], -1e9)
        features = geometry.relation_features(xyxy, neighbours)
        relations = F.linear(features, weight[:, :split]) + steady[:, :, None]
        return self.merge_relations(max_over_tracks(relations).relu())


def _pack(present: Tensor) -> tuple[Tensor, Tensor]:
    """The slots to compute, and each clip's rows among them.

    An empty slot points at its clip's first track, which changes no maximum.
    """
    num_clips, num_slots = present.shape
    slots = torch.arange(num_clips * num_slots, device=present.device)
    grid = slots.view(num_clips, num_slots)
    first = grid[:, :1] + present.float().argmax(1, keepdim=True)
    members = torch.where(present, grid, first)
    # Leaving empty slots out would stall a GPU, and cannot be exported.
    if present.is_cpu and not is_tracing():
        return members.unique(return_inverse=True)
    return slots, members


class _Stage(nn.Module):
    """A pre-norm residual convolution over time."""

    def __init__(
        self,
        channels: int,
        *,
        dilation: int,
        exchange: bool = False,
        last: bool = False,
    ) -> None:
        super().__init__()
        self.norm = TokenNorm(channels)
        self.exchange = nn.Linear(channels, channels) if exchange else None
        self.conv = TemporalConv(channels, channels, dilation)
        self.finish = (
            nn.Sequential(TokenNorm(channels), nn.ReLU())
            if last
            else nn.Identity()
        )

    def forward(self, features: TrackFeatures) -> TrackFeatures:
        hidden = features._replace(x=self.norm(features.x).relu())
        if self.exchange is not None:
            hidden = hidden.plus(self.exchange(hidden.tokens()))
        x = self.finish(features.x + self.conv(hidden.x))
        return features._replace(x=x)
