"""Motion and relative geometry of tracks, as inputs of the relational TCN.

Tracks are rows: ``P`` of them, each ``S`` steps long.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

NUM_STEPS = 16
NUM_NEIGHBOURS = 3
MOTION_CHANNELS = 34
RELATION_CHANNELS = 16
SUMMARY_CHANNELS = 82
FINE_CHANNELS = 3
# Lengths are measured against a clip of about this many frames.
_USUAL_FRAMES = 32


class Tracks(NamedTuple):
    """Tracks with their gaps filled.

    Attributes:
        xyxy: ``(P, S, 4)``.
        scores: ``(P, S, 1)``.
        seen: ``(P, S, 1)``, 1 where a step had a box of its own.
        fine: ``(P, S, FINE_CHANNELS)`` of the motion that averaging erased,
            or no channels.
    """

    xyxy: Tensor
    scores: Tensor
    seen: Tensor
    fine: Tensor


def resample(
    xyxy: Tensor, mask: Tensor, scores: Tensor, *, fine_motion: bool = False
) -> Tracks:
    """Interpolate over missing boxes, then average ``T`` frames to ``S``.

    Averaging several frames a step takes out much of a detector's jitter.
    """
    count = mask.shape[1]
    times = torch.arange(count, device=mask.device)
    values = torch.cat([xyxy, scores[..., None]], -1)
    values = torch.where(mask[..., None], values, 0)
    # For each frame, the last and the next one that has a box.
    earlier = times <= times[:, None]
    ticks = times.to(values.dtype) + 1
    last = ((mask * ticks)[:, None] * earlier).amax(-1) - 1
    upcoming = count - ((mask * ticks.flip(0))[:, None] * earlier.T).amax(-1)
    before = torch.where(last < 0, upcoming, last).clamp(max=count - 1)
    after = torch.where(upcoming < count, upcoming, before)
    share = ((times - before) / (after - before).clamp(min=1)).clamp(0, 1)
    start, end = (
        values.gather(1, index.long()[..., None].expand_as(values))
        for index in (before, after)
    )
    values = start + (end - start) * share[..., None]

    steps = torch.arange(NUM_STEPS, device=mask.device)[:, None]
    overlaps = ((times + 1) * NUM_STEPS > steps * count) & (
        times * NUM_STEPS < (steps + 1) * count
    )
    pooling = overlaps.to(values.dtype)
    seen = (mask.to(values.dtype) @ pooling.T).clamp(max=1)
    if fine_motion:
        values = torch.cat([values, _fine_motion(values[..., :4])], -1)
    values = (pooling / pooling.sum(1, keepdim=True)) @ values
    fine = 2 * signed_root(values[..., 5:])
    return Tracks(values[..., :4], values[..., 4:5], seen[..., None], fine)


def _fine_motion(xyxy: Tensor) -> Tensor:
    """How far each frame's box moves, turns and changes size.

    A detector's jitter changes size and place alike; a shake, only the place.
    """
    log_size = _log_size(xyxy)
    step = _change(_centre(xyxy)) / _own_size(log_size)
    changes = step, _change(step), _change(_change(log_size))
    return torch.cat([_length(change) for change in changes], -1)


def motion_features(tracks: Tracks, num_frames: Tensor) -> Tensor:
    """``MOTION_CHANNELS`` and ``fine``: where each box is and how it moves.

    Args:
        tracks: The tracks.
        num_frames: ``(P,)`` frames that each track's clip spans.
    """
    xyxy = tracks.xyxy
    log_size = _log_size(xyxy)
    # Motion counts both across the view and against the object's own size.
    own_size = _own_size(log_size)
    step, offset, velocity = _change(xyxy), _offset(xyxy), _velocity(xyxy)
    pace = (_USUAL_FRAMES / num_frames)[:, None, None]
    time = torch.linspace(-1, 1, NUM_STEPS, device=xyxy.device)[:, None]
    changes = [
        step,
        velocity * pace,
        2 * _length(_centre(velocity)),
        step / own_size,
        offset,
        offset / own_size,
        _offset(log_size),
        _change(log_size),
    ]
    gains = (3, 3, 3, 2, 2, 1.5, 1.5, 1.5)
    return torch.cat(
        [
            2 * _centre(xyxy) - 1,
            log_size / 2 + 0.5,
            log_size[..., :1] - log_size[..., 1:],
            *(
                gain * signed_root(x)
                for gain, x in zip(gains, changes, strict=True)
            ),
            pace.log().expand_as(tracks.seen),
            time.expand_as(tracks.seen),
            tracks.seen,
            tracks.scores,
            tracks.fine,
        ],
        -1,
    )


def summary_features(xyxy: Tensor, num_frames: Tensor) -> Tensor:
    """``(P, SUMMARY_CHANNELS)``: each track's statistics over the clip.

    Motion is that of the edges, centre and sides, against the box's own size.
    """
    log_size = _log_size(xyxy)
    aspect = log_size[..., :1] - log_size[..., 1:]
    parts = torch.cat([xyxy, _centre(xyxy), log_size.exp()], -1)
    parts = parts / _own_size(log_size)
    speed = _change(parts)[:, 1:].abs()
    quarters = torch.cat([parts[:, :: NUM_STEPS // 4], parts[:, -1:]], 1)
    motion = [
        _offset(parts).square().mean(1).sqrt(),
        parts.amax(1) - parts.amin(1),
        speed.mean(1),
        speed.amax(1),
        _change(quarters)[:, 1:].flatten(1),
        parts[:, -1] - parts[:, 0],
    ]
    return torch.cat(
        [
            3 * xyxy.mean(1),
            log_size.mean(1),
            aspect.mean(1),
            aspect.amin(1),
            aspect.amax(1),
            num_frames.to(xyxy.dtype).log()[:, None],
            2 * signed_root(3 * torch.cat(motion, -1)),
        ],
        -1,
    )


def nearest_tracks(
    xyxy: Tensor, candidates: Tensor, valid: Tensor
) -> tuple[Tensor, Tensor]:
    """Each track's closest others over the clip.

    Args:
        xyxy: ``(P, S, 4)``.
        candidates: ``(P, N)`` rows to choose from.
        valid: ``(P, N)``, which of those count.

    Returns:
        ``(P, NUM_NEIGHBOURS)`` rows, and which of them are real.
    """
    distance = _separation(xyxy[:, None], xyxy[candidates])[2][..., 0]
    closeness = torch.where(
        valid, -distance.amin(-1) - distance.mean(-1), -1e9
    )
    padding = (0, NUM_NEIGHBOURS)
    closeness, chosen = F.pad(closeness, padding, value=-1e9).topk(
        NUM_NEIGHBOURS
    )
    return F.pad(candidates, padding).gather(1, chosen), closeness > -1e8


def relation_features(xyxy: Tensor, neighbours: Tensor) -> Tensor:
    """``(P, K, S, RELATION_CHANNELS)``: each track beside each neighbour."""
    offset, gap, distance = _separation(xyxy[:, None], xyxy[neighbours])
    velocity = _centre(_velocity(xyxy))
    theirs = velocity[neighbours]
    own = velocity[:, None].expand_as(theirs)
    motion = [
        _change(distance),
        _offset(distance),
        theirs,
        own,
        _length(theirs),
        _length(own),
        _length(theirs - own),
    ]
    return torch.cat(
        [
            2 * signed_root(torch.cat([offset, gap], -1)),
            2 * signed_root(distance) - 1,
            3 * signed_root(torch.cat(motion, -1)),
            _log_size(xyxy)[neighbours] / 2 + 0.5,
        ],
        -1,
    )


def _separation(own: Tensor, other: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The offset of centres, the gap between edges, and one distance."""
    offset = _centre(other) - _centre(own)
    gap = torch.maximum(
        other[..., :2] - own[..., 2:], own[..., :2] - other[..., 2:]
    )
    return offset, gap, _length(gap.clamp(min=0)) + _length(offset) / 2


def _centre(xyxy: Tensor) -> Tensor:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def _log_size(xyxy: Tensor) -> Tensor:
    return ((xyxy[..., 2:] - xyxy[..., :2]).abs() + 0.01).log()


def _own_size(log_size: Tensor) -> Tensor:
    return log_size.mean((1, 2), keepdim=True).exp()


def _length(xy: Tensor) -> Tensor:
    return (xy[..., :1].square() + xy[..., 1:].square()).sqrt()


def _change(x: Tensor) -> Tensor:
    """The difference from the step before."""
    return x - torch.cat([x[..., :1, :], x[..., :-1, :]], -2)


def _velocity(x: Tensor) -> Tensor:
    padded = torch.cat([x[:, :1], x, x[:, -1:]], 1)
    return (padded[:, 2:] - padded[:, :-2]) / 2


def _offset(x: Tensor) -> Tensor:
    """The difference from the mean over time."""
    return x - x.mean(-2, keepdim=True)


def signed_root(x: Tensor) -> Tensor:
    """A signed square root, linear near 0: slight motion still registers."""
    return x * (x.abs() + 0.01).rsqrt()
