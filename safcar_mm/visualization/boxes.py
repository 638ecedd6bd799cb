"""Box tracks on frames and videos."""

import os
from collections.abc import Callable, Iterator

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from safcar_mm.tracks import BoxTracks
from safcar_mm.video import Frame, Video, write_video
from safcar_mm.visualization.layout import add_caption, enlarge
from safcar_mm.visualization.text import Colour, render_text, text_size

# Bright enough to carry black text.
_PALETTE: tuple[Colour, ...] = (
    (255, 196, 0),
    (70, 200, 255),
    (110, 230, 110),
    (255, 120, 200),
    (255, 135, 70),
    (185, 160, 255),
    (60, 225, 205),
    (240, 240, 240),
    (205, 230, 60),
    (255, 110, 110),
)
FPS_OF_A_FOLDER = 12.0


def track_colour(track: int) -> Colour:
    """The colour of an index into ``BoxTracks.track_names``."""
    return _PALETTE[track % len(_PALETTE)]


def draw_boxes(
    frame: Frame, tracks: BoxTracks, number: int, *, scale: float = 1.0
) -> Frame:
    """Draw frame ``number``'s boxes, labelled with category, id and score.

    Args:
        scale: How much larger ``frame`` is than the one that was annotated.
    """
    picture = np.array(frame, order='C')
    height, width = picture.shape[:2]
    size = text_size(picture)
    rows = range(len(tracks))[tracks.rows_between(number, number + 1)]
    labels = []
    for row in rows:
        corners = tracks.xyxy[row].astype(float) * scale
        if not np.isfinite(corners).all():
            continue
        inside = corners.round().clip(0, [width - 1, height - 1] * 2)
        x1, y1, x2, y2 = inside.astype(int).tolist()
        colour = track_colour(tracks.tracks[row])
        cv2.rectangle(picture, (x1, y1), (x2, y2), colour, max(2, size // 7))
        text = _label(tracks, row)
        labels.append(
            (x1, y1, render_text(text, size, None, (0, 0, 0), colour))
        )
    # Last, so that no box crosses one.
    taken = np.zeros((height, width), bool)
    for x, y, label in labels:
        _place_label(picture, label[:height, :width], x, y, taken)
    return picture


def draw_video(
    video: Video,
    tracks: BoxTracks,
    out: str | os.PathLike[str],
    *,
    caption: str | Callable[[int], str] | None = None,
    overwrite: bool = False,
) -> None:
    """Write a video with its boxes as ``.mp4``, ``.webm`` or ``.gif``.

    Args:
        caption: Text for a band below, or a function from the frame number
            to text that always has the same number of lines.
    """

    def pictures() -> Iterator[Frame]:
        frames = tqdm(
            video.frames(), total=video.num_frames, delay=2, disable=None
        )
        for number, frame in enumerate(frames):
            large = enlarge(frame)
            scale = len(large) / len(frame)
            picture = draw_boxes(large, tracks, number, scale=scale)
            text = caption(number) if callable(caption) else caption
            yield picture if text is None else add_caption(picture, text)

    fps = video.fps or tracks.fps or FPS_OF_A_FOLDER
    write_video(out, pictures(), fps, overwrite=overwrite)


def _place_label(
    picture: Frame, label: Frame, x: int, y: int, taken: NDArray[np.bool_]
) -> None:
    """Above the corner, or further down if another label is there."""
    (height, width), (tall, wide) = taken.shape, label.shape[:2]
    left = min(x, width - wide)
    places = [
        np.s_[top : top + tall, left : left + wide]
        for top in range(max(0, y - tall), height - tall + 1, tall // 3 + 1)
    ]
    place = next((p for p in places if not taken[p].any()), places[0])
    picture[place], taken[place] = label, True


def _label(tracks: BoxTracks, row: int) -> str:
    category = tracks.category_names[tracks.categories[row]]
    track = tracks.track_names[tracks.tracks[row]]
    label = category if track == category else f'{category} #{track}'
    score = tracks.scores[row]
    return label if np.isnan(score) else f'{label} {score:.2f}'
