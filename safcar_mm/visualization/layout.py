"""Captions, contact sheets and image files."""

import os
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from safcar_mm.files.whole import whole_file
from safcar_mm.video import Frame
from safcar_mm.visualization.text import BACKGROUND, render_text, text_size

_GAP = 4


def enlarge(frame: Frame, width: int = 320) -> Frame:
    """Scale a small frame up by a whole factor, so that labels fit on it."""
    factor = -(-width // frame.shape[1])
    return frame.repeat(factor, axis=0).repeat(factor, axis=1)


def add_caption(frame: Frame, caption: str) -> Frame:
    """Add a band of text below a frame, which moves none of its pixels."""
    band = render_text(caption, text_size(frame) + 2, frame.shape[1])
    return np.vstack([frame, band])


def fit(frame: Frame, width: int, height: int) -> Frame:
    """Resize into a box, keeping the shape, on the background colour."""
    scale = min(width / frame.shape[1], height / frame.shape[0])
    wide, tall = (max(1, round(side * scale)) for side in frame.shape[1::-1])
    top, left = (height - tall) // 2, (width - wide) // 2
    box = np.full((height, width, 3), BACKGROUND, np.uint8)
    box[top : top + tall, left : left + wide] = cv2.resize(
        frame, (wide, tall), interpolation=cv2.INTER_AREA
    )
    return box


def contact_sheet(
    frames: Sequence[Frame],
    captions: Sequence[str] | None = None,
    *,
    columns: int = 4,
    cell_width: int = 320,
) -> Frame:
    """Frames of any sizes in a grid, each above its caption."""
    if not len(frames):
        raise ValueError('A contact sheet needs at least one frame.')
    height = max(cell_width * f.shape[0] // f.shape[1] for f in frames)
    cells = [fit(frame, cell_width, height) for frame in frames]
    if captions is not None:
        cells = [
            add_caption(*pair) for pair in zip(cells, captions, strict=True)
        ]
    columns = min(columns, len(cells))
    down, across = max(map(len, cells)) + _GAP, cell_width + _GAP
    shape = (down * -(-len(cells) // columns), across * columns)
    sheet = np.full((*np.subtract(shape, _GAP), 3), BACKGROUND, np.uint8)
    for number, cell in enumerate(cells):
        top, left = number // columns * down, number % columns * across
        sheet[top : top + len(cell), left : left + cell_width] = cell
    return sheet


def write_image(
    path: str | os.PathLike[str], picture: Frame, *, overwrite: bool = False
) -> None:
    """Save a picture in the format that its name gives, such as PNG."""
    with whole_file(os.fspath(path), overwrite=overwrite) as temporary:
        Image.fromarray(picture).save(temporary)
