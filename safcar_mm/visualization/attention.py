"""Attention over space, as a heat map, and over time, as a strip."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from safcar_mm.video import Frame
from safcar_mm.visualization.layout import fit
from safcar_mm.visualization.text import BACKGROUND, render_text

_STRONGEST_TINT = 0.65
_STRIP_HEIGHT = 16
_STRIP_TEXT_SIZE = 12


def draw_heat_map(
    frame: Frame, weights: ArrayLike, *, peak: float | None = None
) -> Frame:
    """Tint a frame by ``(h, w)`` weights that cover all of it.

    Args:
        peak: The weight that is drawn hottest; by default the largest. Give
            a clip's largest to make its frames comparable.
    """
    heat = cv2.resize(
        _relative(weights, peak),
        frame.shape[1::-1],
        interpolation=cv2.INTER_CUBIC,
    ).clip(0, 1)
    tint = _STRONGEST_TINT * heat[..., None]
    return (
        (frame * (1 - tint) + _colours(heat) * tint).round().astype(np.uint8)
    )


def draw_attention_strip(
    strips: Mapping[str, ArrayLike],
    frames: Sequence[Frame] = (),
    *,
    width: int = 960,
    now: float | None = None,
) -> Frame:
    """Named strips of weights over time, below a row of the clip's frames.

    Args:
        strips: ``(T,)`` weights by name. Each spans the clip, whatever its
            ``T``, and is scaled to its own largest weight.
        frames: Evenly spaced frames of the clip, or none.
        width: Of the picture, in pixels.
        now: Where to mark the present, from 0 to 1, for use under a video.
    """
    rows = []
    if len(frames):
        edges = np.linspace(0, width, len(frames) + 1).round().astype(int)
        height = edges[1] * frames[0].shape[0] // frames[0].shape[1]
        cells = zip(frames, np.diff(edges), strict=True)
        rows.append(np.hstack([fit(f, wide, height) for f, wide in cells]))
    for name, weights in strips.items():
        heat = _relative(weights, None)
        steps = np.arange(width) * len(heat) // width
        strip = _colours(heat[None, steps]).repeat(_STRIP_HEIGHT, axis=0)
        if now is not None:
            x = round(now * (width - 1))
            strip[:, max(0, x - 2) : x + 3] = BACKGROUND
            strip[:, max(0, x - 1) : x + 2] = 255
        rows += [render_text(name, _STRIP_TEXT_SIZE, width), strip]
    return np.vstack(rows)


def _relative(weights: ArrayLike, peak: float | None) -> NDArray[np.float32]:
    values = np.asarray(weights, np.float32)
    if not np.isfinite(values).all():
        raise ValueError('Attention weights must be finite.')
    return (values / (peak or values.max() or 1)).clip(0, 1).astype(np.float32)


def _colours(heat: NDArray[np.floating]) -> Frame:
    levels = (heat * 255).round().astype(np.uint8)
    bgr = cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)
    return np.asarray(bgr[..., ::-1], np.uint8)
