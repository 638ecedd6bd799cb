"""A video with its tracks, its predictions and the fusion's attention."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from safcar_mm.inference.attention import Attention
from safcar_mm.inference.predictor import Prediction
from safcar_mm.tracks import BoxTracks
from safcar_mm.video import Frame, Video, write_video
from safcar_mm.visualization import (
    add_caption,
    draw_attention_strip,
    draw_boxes,
    draw_heat_map,
    enlarge,
)
from safcar_mm.visualization.boxes import FPS_OF_A_FOLDER


def draw_prediction(
    video: Video,
    tracks: BoxTracks | None,
    predictions: Sequence[Prediction],
    out: str | Path,
    *,
    overwrite: bool = False,
) -> None:
    """Write ``.mp4``, ``.webm`` or ``.gif``.

    Each frame shows the prediction whose middle is nearest. If that has
    attention, it is a heat map on the frame and a strip over time below.
    """
    middles = np.array([(p.start + p.end - 1) / 2 for p in predictions])
    handovers = (middles[1:] + middles[:-1]) / 2

    def pictures() -> Iterator[Frame]:
        frames = tqdm(
            video.frames(), total=video.num_frames, delay=2, disable=None
        )
        for number, frame in enumerate(frames):
            prediction = predictions[handovers.searchsorted(number)]
            yield _picture(frame, number, tracks, prediction)

    fps = video.fps or (tracks and tracks.fps) or FPS_OF_A_FOLDER
    write_video(out, pictures(), fps, overwrite=overwrite)


def _picture(
    frame: Frame, number: int, tracks: BoxTracks | None, prediction: Prediction
) -> Frame:
    picture = enlarge(frame)
    scale = len(picture) / len(frame)
    attention = prediction.attention
    if attention:
        picture = _with_heat(picture, scale, number, attention)
    if tracks is not None:
        picture = draw_boxes(picture, tracks, number, scale=scale)
    words = [f'{name} {score:.0%}' for name, score in prediction.top(1)]
    if prediction.note:
        words.append('(no boxes)')
    picture = add_caption(picture, ' '.join(words))
    if not attention:
        return picture
    span = np.arange(prediction.start, prediction.end)
    by_frame = np.interp(span, attention.frames, attention.weights.sum((1, 2)))
    strip = draw_attention_strip(
        {'attention over time': by_frame},
        width=picture.shape[1],
        now=float(np.clip((number - span[0] + 0.5) / len(span), 0, 1)),
    )
    return np.vstack([picture, strip])


def _with_heat(
    picture: Frame, scale: float, number: int, attention: Attention
) -> Frame:
    """Tint the view's window, and dim what the model did not see."""
    result = picture // 2
    distances = np.abs(attention.frames - number)
    if distances.min() > np.diff(attention.frames).max(initial=1):
        return result
    window = np.broadcast_to(attention.window, (len(distances), 4))
    x1, y1, x2, y2 = (
        (window[distances.argmin()] * scale).round().clip(0).astype(int)
    )
    result[y1:y2, x1:x2] = draw_heat_map(
        picture[y1:y2, x1:x2],
        attention.weights[distances.argmin()],
        peak=attention.weights.max(),
    )
    return result
