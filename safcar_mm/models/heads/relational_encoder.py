"""Our SI pathway: one TCN shared by all tracks, which exchange features."""

import torch
from torch import Tensor, nn

from safcar_mm.models.heads import track_geometry as geometry
from safcar_mm.models.heads.box_inputs import BoxInputs, TrackFeatures
from safcar_mm.models.layers.temporal import TemporalConv, TokenNorm
from safcar_mm.models.layers.temporal_shift import is_tracing


class RelationalEncoder(nn.Module):
    """Encodes any number of tracks, in any order.

    A track starts from its own motion, its category and its relation to its
    nearest neighbours. In two of the four stages, it also receives the
    maximum over all tracks of its clip.

    Args:
        num_categories: Known categories. An unknown one embeds as zero.
        channels: Width.
    """

    def __init__(self, num_categories: int, channels: int) -> None:
        super().__init__()
        self.num_categories = num_categories
        self.motion = nn.Linear(
            geometry.MOTION_CHANNELS + num_categories, channels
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

    def embed(self, inputs: BoxInputs) -> TrackFeatures:
        """One row a track."""
        present = inputs.box_mask.any(1)
        rows, members = _pack(present)
        owners = rows // present.shape[1]
        tracks = geometry.resample(
            *(x.transpose(1, 2).flatten(0, 1)[rows] for x in inputs[:3])
        )
        spans = inputs.box_frames[:, -1] - inputs.box_frames[:, 0]
        motion = geometry.motion_features(tracks, spans[owners].abs() + 1)

        known = torch.arange(1, self.num_categories + 1, device=rows.device)
        # An empty clip's one row must not tell which slot it came from.
        categories = (inputs.box_categories * present).flatten()[rows]
        category = (categories[:, None, None] == known).to(motion.dtype)
        category = category.expand(-1, geometry.NUM_STEPS, -1)

        candidates = members[owners]
        itself = torch.arange(rows.shape[0], device=rows.device)[:, None]
        neighbours, real = geometry.nearest_tracks(
            tracks.xyxy, candidates, present[owners] & (candidates != itself)
        )
        theirs = category[neighbours]
        relations = torch.cat(
            [
                geometry.relation_features(tracks.xyxy, neighbours),
                theirs,
                category[:, None].expand_as(theirs),
            ],
            -1,
        )
        relations = self.relation(relations).relu() * real[..., None, None]
        x = self.motion(torch.cat([motion, category], -1))
        x = x + self.merge_relations(relations.max(1).values)
        return TrackFeatures(x, members, owners)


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
