"""Text as pixels."""

from functools import lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from safcar_mm.video import Frame

Colour = tuple[int, int, int]
BACKGROUND: Colour = (24, 24, 28)
_WHITE: Colour = (240, 240, 240)


def text_size(picture: Frame) -> int:
    """A font size, in pixels, that suits a picture."""
    return max(11, min(picture.shape[:2]) // 22)


@lru_cache(maxsize=256)
def render_text(
    text: str,
    size: int,
    width: int | None = None,
    colour: Colour = _WHITE,
    background: Colour = BACKGROUND,
) -> Frame:
    """A read-only picture of text. Its height depends only on its lines.

    A line too long for ``width`` is cut short with an ellipsis.
    """
    font, margin = _font(size), size // 3
    lines = [_drawable(line, font) for line in text.split('\n')]
    width = width or int(max(map(font.getlength, lines))) + 2 * margin + 1
    step = size + margin
    image = Image.new('RGB', (width, step * len(lines) + 2), background)
    for row, line in enumerate(lines):
        line = line[:width]
        while len(line) > 1 and font.getlength(line) > width - 2 * margin:
            line = line[:-2] + '…'
        ImageDraw.Draw(image).text(
            (margin, row * step + 1), line, colour, font
        )
    return np.asarray(image)


@lru_cache(maxsize=16)
def _font(size: int) -> ImageFont.FreeTypeFont:
    # OpenCV's own fonts have long been ASCII only.
    path = Path(matplotlib.get_data_path(), 'fonts/ttf/DejaVuSans.ttf')
    return ImageFont.truetype(str(path), size)


def _drawable(line: str, font: ImageFont.FreeTypeFont) -> str:
    """With the code point of each character that the font lacks."""
    blank = bytes(font.getmask('\U0010ffff'))
    return ''.join(
        f'\\u{ord(character):04x}'
        if not character.isascii() and bytes(font.getmask(character)) == blank
        else character
        for character in line
    )
