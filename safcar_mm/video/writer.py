"""Frames to a video file."""

import os
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from safcar_mm.files.whole import whole_file

from .base import Frame

_ENCODERS = {
    '.mp4': ('libx264', {'crf': '18', 'preset': 'veryfast'}),
    '.webm': ('libvpx-vp9', {'crf': '24', 'b': '0', 'cpu-used': '5'}),
    '.gif': ('gif', {}),
}


def write_video(
    path: str | os.PathLike[str],
    frames: Iterable[Frame],
    fps: float,
    *,
    overwrite: bool = False,
) -> None:
    """Write RGB frames as ``.mp4``, ``.webm`` or ``.gif``, one at a time.

    Browsers play all three. MP4 needs even sides for that, so the last row or
    column of an odd side is repeated.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in _ENCODERS:
        raise ValueError(
            f'Cannot write {path}: the name must end in one of '
            f'{", ".join(_ENCODERS)}.'
        )
    if not 0.01 <= fps <= 1000:
        raise ValueError(f'Cannot write {path} at {fps} frames a second.')
    codec, options = _ENCODERS[suffix]
    streaming = {'movflags': 'faststart'} if suffix == '.mp4' else {}
    pictures = (_picture(frame, suffix) for frame in _checked(frames, path))
    with (
        whole_file(path, overwrite=overwrite) as temporary,
        av.open(
            str(temporary.absolute()), 'w', container_options=streaming
        ) as container,
    ):
        first = next(pictures)
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream(codec, rate, options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.width, encoder.height = first.width, first.height
        encoder.pix_fmt = 'pal8' if suffix == '.gif' else 'yuv420p'
        for picture in chain([first], pictures, [None]):
            container.mux(stream.encode(picture))


def _checked(frames: Iterable[Frame], path: Path) -> Iterator[Frame]:
    shape = None
    for number, frame in enumerate(frames):
        shape = shape or (*frame.shape[:2], 3)
        if frame.shape != shape or frame.dtype != np.uint8:
            raise ValueError(
                f'Cannot write {path}: frame {number} is {frame.dtype} '
                f'{frame.shape}, where uint8 {shape} is needed.'
            )
        yield frame
    if shape is None:
        raise ValueError(f'Cannot write {path}: there are no frames.')


def _picture(frame: Frame, suffix: str) -> av.VideoFrame:
    if suffix == '.gif':
        # A palette made for the frame; FFmpeg's fixed one bands badly.
        image = Image.fromarray(frame).quantize(255, Image.Quantize.MEDIANCUT)
        colours = np.reshape(image.getpalette() or [], (-1, 3))
        argb = np.full((256, 4), 255, np.uint8)
        argb[: len(colours), 1:] = colours
        # The encoder marks unchanged pixels with a transparent entry.
        argb[255] = 0
        paletted: Any = (np.array(image), argb)
        return av.VideoFrame.from_ndarray(paletted, 'pal8')
    if suffix == '.mp4':
        height, width = frame.shape[:2]
        odd = ((0, height % 2), (0, width % 2), (0, 0))
        frame = np.pad(frame, odd, 'edge')
    return av.VideoFrame.from_ndarray(frame, 'rgb24')
