"""Generated videos whose frames show their own numbers."""

import os
from fractions import Fraction

import av
import numpy as np

BITS = 10


def numbered_frame(number):
    """96x48: the number in binary stripes, above a moving ramp."""
    frame = np.empty((48, 96, 3), np.uint8)
    frame[:] = (np.arange(96)[:, None] * 2 + 3 * number) % 256
    for bit in range(BITS):
        frame[:32, 8 * bit : 8 * bit + 8] = 255 * (number >> bit & 1)
    return frame


def number_of(frame):
    return sum(
        int(frame[8:24, 8 * bit + 4].mean() > 127) << bit
        for bit in range(BITS)
    )


def encode(path, codec, count, *, times=None, display=None, **options):
    """Write numbered frames, shown at ``times`` 30ths of a second."""
    muxing = {'movflags': 'faststart'} if path.suffix == '.mp4' else {}
    with av.open(str(path), 'w', container_options=muxing) as container:
        stream = container.add_stream(codec, 30, {'g': '12', **options})
        stream.codec_context.width, stream.codec_context.height = 96, 48
        if display:
            stream.set_display_rotation(**display)
        for number in range(count):
            frame = av.VideoFrame.from_ndarray(numbered_frame(number), 'rgb24')
            frame.pts = number if times is None else int(times[number])
            frame.time_base = Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def settle(path):
    """Date a path back: one written this moment is never remembered."""
    os.utime(path, (1e9, 1e9))
    return path
