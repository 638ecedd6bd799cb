"""Whether one video's boxes and clips belong to its frames."""

from typing import Any

import numpy as np

from safcar_mm.tracks import BoxTracks
from safcar_mm.tracks.mending import FAULTS, find_faults, is_habit
from safcar_mm.tracks.tolerances import same_length, same_rate

_BOXES_JUDGED = 4096

RATE_CURE = 'use videos or frames at the rate that the boxes were made at'
SIZE_CURE = 'use videos of the size that the boxes were drawn on'


def check_alignment(
    video_id: str,
    tracks: BoxTracks,
    *,
    num_frames: int | None,
    size_wh: tuple[int, int],
    fps: float | None = None,
    alone: bool = True,
) -> None:
    """Check one video's boxes against its length, size and frame rate.

    Annotations may end early, overrun by a few frames and have a few bad
    boxes. ``num_frames`` is None where no video is opened. A video that is
    not ``alone`` may have any share of bad boxes, since its data set was
    judged as a whole.

    Raises:
        ValueError: If the boxes belong to another frame rate or resolution,
            or are not corners in pixels.
    """
    try:
        _check_size(tracks, *size_wh)
        if alone:
            _check_corners(tracks, *size_wh)
        if num_frames is not None:
            _check_rate(tracks, num_frames, fps)
    except ValueError as error:
        raise ValueError(f'video {video_id!r}: {error}') from None


def lies_past(start: Any, end: Any, num_frames: Any) -> Any:
    """Whether a clip, or each in arrays of them, is beyond its video's end."""
    # Times that people note down often overshoot a little.
    return (start >= num_frames) | (end > 1.1 * num_frames + 10)


def _check_size(tracks: BoxTracks, width: int, height: int) -> None:
    if (tracks.width or width, tracks.height or height) != (width, height):
        sides = {'width': tracks.width, 'height': tracks.height}
        drawn = ' and '.join(f'{k} {v}' for k, v in sides.items() if v)
        raise ValueError(
            f'its resolution is {width}x{height} but its boxes were drawn at '
            f'{drawn}; {SIZE_CURE}'
        )


def _check_corners(tracks: BoxTracks, width: int, height: int) -> None:
    # Runs of rows, since a stride could meet one track again and again.
    runs = range(0, len(tracks), max(64, len(tracks) * 64 // _BOXES_JUDGED))
    xyxy = tracks.xyxy
    if len(tracks) > _BOXES_JUDGED:
        xyxy = xyxy.take(np.add.outer(runs, range(64)).ravel(), 0, mode='clip')
    counts = find_faults(xyxy, (width, height)).sum(1)
    for fault, count in zip(FAULTS, counts, strict=True):
        if is_habit(fault, count, len(xyxy)):
            raise ValueError(
                f'at {width}x{height}, {count / len(xyxy):.0%} of its boxes '
                f'are {fault.state}, so {fault.cure}'
            )


def _check_rate(tracks: BoxTracks, num_frames: int, fps: float | None) -> None:
    # Equal lengths pair frame with frame, whatever the headers say.
    if (
        tracks.num_frames != num_frames
        and tracks.fps
        and fps
        and not same_rate(fps, tracks.fps)
    ):
        raise ValueError(
            f'its frame rate is {fps:.4g} fps but its boxes were made at '
            f'{tracks.fps:.4g} fps; {RATE_CURE}'
        )
    # A few stray boxes past the end are never sampled, and prove nothing.
    end = tracks.frames[-1 - len(tracks) // 20] + 1 if len(tracks) else 0
    if tracks.num_frames and not same_length(tracks.num_frames, num_frames):
        found = f'were made on {tracks.num_frames}'
    elif end > num_frames and not same_length(end, num_frames):
        found = f'go on to frame {tracks.frames[-1]}'
    else:
        return
    raise ValueError(
        f'it has {num_frames} frames but its boxes {found}, so the frame '
        f'rate does not match or the video was cut; {RATE_CURE}'
    )
