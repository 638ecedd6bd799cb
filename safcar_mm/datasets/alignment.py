"""Whether boxes were drawn on the frames that they are paired with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from safcar_mm.tracks import BoxTracks

# Lets 29.97 pass for 30, and not 24 for 25.
_FPS_TOLERANCE = 0.03
# Boxes that always stop short of this share of the length, or of both sides
# of the frame, were made for a shorter or a smaller video.
_SHORT_REACH = 0.6
_BOXES_SAMPLED = 256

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
    fault = _size_fault(tracks, *size_wh)
    if not fault and num_frames is not None:
        fault = _rate_fault(tracks, num_frames, fps)
    if fault:
        raise ValueError(f'video {video_id!r}: {fault}')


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


def _size_fault(tracks: BoxTracks, width: int, height: int) -> str | None:
    if (tracks.width or width, tracks.height or height) != (width, height):
        drawn = (
            f'{tracks.width}x{tracks.height}'
            if tracks.width and tracks.height
            else f'height {tracks.height}'
            if tracks.height
            else f'width {tracks.width}'
        )
        return (
            f'its resolution is {width}x{height} but its boxes were drawn at '
            f'{drawn}; {_SIZE_CURE}'
        )
    if not len(tracks):
        return None
    xyxy = tracks.xyxy[:: 1 + len(tracks) // _BOXES_SAMPLED]
    if 0 < xyxy.max() <= 1.5:
        return (
            f'no box coordinate is above {xyxy.max():.2f}, so they look '
            f'normalised; give them in pixels of the {width}x{height} frame'
        )
    limits = (width, height, 1.25 * width, 1.25 * height)
    outside = np.count_nonzero((xyxy > limits).any(axis=1))
    if not (tracks.width and tracks.height) and outside > len(xyxy) / 3:
        right, bottom = xyxy[:, 2:].max(axis=0)
        return (
            f'its resolution is {width}x{height} but its boxes reach '
            f'x={right:.0f}, y={bottom:.0f}, far outside; {_SIZE_CURE}'
        )
    return None


def _rate_fault(
    tracks: BoxTracks, num_frames: int, fps: float | None
) -> str | None:
    spare = spare_frames(num_frames)
    # Equal lengths pair frame with frame, whatever the headers say.
    if (
        tracks.num_frames != num_frames
        and tracks.fps
        and fps
        and abs(fps / tracks.fps - 1) > _FPS_TOLERANCE
    ):
        return (
            f'its frame rate is {fps:.4g} fps but its boxes were made at '
            f'{tracks.fps:.4g} fps; {_RATE_CURE}'
        )
    if tracks.num_frames and abs(tracks.num_frames - num_frames) > spare:
        found = f'were made on {tracks.num_frames}'
    elif len(tracks) and tracks.frames[-1] >= num_frames + spare:
        found = f'go on to frame {tracks.frames[-1]}'
    else:
        return None
    return (
        f'it has {num_frames} frames but its boxes {found}, so the frame '
        f'rate does not match or the video was cut; {_RATE_CURE}'
    )
