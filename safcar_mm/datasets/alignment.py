"""Whether boxes were drawn on the frames that they are paired with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from safcar_mm.tracks import BoxTracks

# Lets 29.97 pass for 30, and not 24 for 25.
_FPS_TOLERANCE = 0.03
# Boxes that always stop short of this share of the length, or of both sides
# of the frame, were made for a shorter or a smaller video.
_SHORT_REACH = 0.6

_RATE_CURE = 'use videos or frames at the rate that the boxes were made at'
_SIZE_CURE = 'use videos of the size that the boxes were drawn on'


class Pairing(NamedTuple):
    """One video's boxes, and the part of the video that its clips use."""

    tracks: BoxTracks
    num_frames: int
    size_wh: tuple[int, int]
    fps: float | None


def check_alignment(
    video_id: str,
    tracks: BoxTracks,
    *,
    num_frames: int | None,
    size_wh: tuple[int, int],
    fps: float | None = None,
) -> None:
    """Check one video's boxes against its length, size and frame rate.

    Annotations may end early, overrun by a few frames and hang over the
    frame's edge. ``num_frames`` is None where no video is opened.

    Raises:
        ValueError: If the boxes belong to another frame rate or resolution.
    """
    try:
        _check_size(tracks, *size_wh)
        if num_frames is not None:
            _check_rate(tracks, num_frames, fps)
    except ValueError as error:
        raise ValueError(f'video {video_id!r}: {error}') from None


def check_reach(pairings: Sequence[Pairing]) -> None:
    """Check for mismatches that only show across several videos.

    One video's boxes may end early or keep to a corner. When those of every
    video do, they were made at a lower frame rate or resolution.

    Raises:
        ValueError: If the boxes never reach the videos' ends or far edges.
    """
    pairings = [pairing for pairing in pairings if len(pairing.tracks)]
    _check_reach_in_time(
        [
            pairing
            for pairing in pairings
            if not pairing.tracks.num_frames
            and not (pairing.tracks.fps and pairing.fps)
        ]
    )
    _check_reach_in_space([p for p in pairings if not p.tracks.height])


def check_pixel_units(xyxy: NDArray) -> None:
    """Refuse ``(M, 4)`` corners that are fractions of the frame."""
    if 0 < xyxy.max() <= 1.5:
        raise ValueError(
            f'no box coordinate is above {xyxy.max():.2f}, so the boxes look '
            'normalised; give them in pixels'
        )


def sample_boxes(tracks: BoxTracks) -> NDArray:
    """The corners of a few hundred boxes at most, evenly spaced."""
    return tracks.xyxy[:: 1 + len(tracks) // 256]


def spare_frames(num_frames: int) -> float:
    """By how many frames decoders and headers may disagree on a length."""
    return max(10, 0.02 * num_frames)


def _check_reach_in_time(pairings: list[Pairing]) -> None:
    # A stated rate that the frames cannot confirm is suspect sooner.
    stated = next((p.tracks.fps for p in pairings if p.tracks.fps), None)
    if len(pairings) < (2 if stated else 4):
        return
    reach = max(
        (int(p.tracks.frames[-1]) + 1) / p.num_frames for p in pairings
    )
    if reach < _SHORT_REACH:
        rate = f' ({stated:g} fps)' if stated else ''
        raise ValueError(
            f'the boxes stop within the first {reach:.0%} of all '
            f'{len(pairings)} videos checked, so the frame rate does not '
            f'match; {_RATE_CURE}{rate}, or give each clip an end column'
        )


def _check_reach_in_space(pairings: list[Pairing]) -> None:
    if len(pairings) < 6:
        return
    near = np.min(
        [p.tracks.xyxy[:, :2].min(0) / p.size_wh for p in pairings], axis=0
    )
    far = np.max(
        [p.tracks.xyxy[:, 2:].max(0) / p.size_wh for p in pairings], axis=0
    )
    # Boxes made for a smaller frame come close to its top and left edges.
    if (far < _SHORT_REACH).all() and (near < far / 5).all():
        raise ValueError(
            f'the boxes keep to the top left {far[0]:.0%} x {far[1]:.0%} of '
            f'all {len(pairings)} videos checked, so the resolution does not '
            f'match; {_SIZE_CURE}, or record the frame size in the store'
        )


def _check_size(tracks: BoxTracks, width: int, height: int) -> None:
    if (tracks.width or width, tracks.height or height) != (width, height):
        sides = {'width': tracks.width, 'height': tracks.height}
        drawn = ' and '.join(f'{k} {v}' for k, v in sides.items() if v)
        raise ValueError(
            f'its resolution is {width}x{height} but its boxes were drawn at '
            f'{drawn}; {_SIZE_CURE}'
        )
    if not len(tracks):
        return
    xyxy = sample_boxes(tracks)
    check_pixel_units(xyxy)
    if tracks.width and tracks.height:
        return
    # A box is far outside if it starts past an edge or ends well past it.
    limits = (width, height, 1.25 * width, 1.25 * height)
    if np.count_nonzero((xyxy > limits).any(axis=1)) > len(xyxy) / 3:
        right, bottom = xyxy[:, 2:].max(axis=0)
        raise ValueError(
            f'its resolution is {width}x{height} but its boxes reach '
            f'x={right:.0f}, y={bottom:.0f}, far outside; {_SIZE_CURE}'
        )


def _check_rate(tracks: BoxTracks, num_frames: int, fps: float | None) -> None:
    # Equal lengths pair frame with frame, whatever the headers say.
    if (
        tracks.num_frames != num_frames
        and tracks.fps
        and fps
        and abs(fps / tracks.fps - 1) > _FPS_TOLERANCE
    ):
        raise ValueError(
            f'its frame rate is {fps:.4g} fps but its boxes were made at '
            f'{tracks.fps:.4g} fps; {_RATE_CURE}'
        )
    spare = spare_frames(num_frames)
    if tracks.num_frames and abs(tracks.num_frames - num_frames) > spare:
        found = f'were made on {tracks.num_frames}'
    elif len(tracks) and tracks.frames[-1] >= num_frames + spare:
        found = f'go on to frame {tracks.frames[-1]}'
    else:
        return
    raise ValueError(
        f'it has {num_frames} frames but its boxes {found}, so the frame '
        f'rate does not match or the video was cut; {_RATE_CURE}'
    )
