"""A video file, decoded by FFmpeg through PyAV."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from .base import DamagedVideoError, Frame, Video
from .decoder import Decoder
from .index import FrameIndex
from .memory import Memory
from .packets import Demuxer


class _Orientation(NamedTuple):
    """One of the eight ways to show a stored picture; a step is 1 or -1."""

    transposed: bool
    row_step: int
    column_step: int

    @classmethod
    def of(cls, frame: av.VideoFrame) -> '_Orientation':
        side_data: Any = frame.side_data.get('DISPLAYMATRIX')
        if side_data is None:
            return cls(False, 1, 1)
        # The stored pixel (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(side_data, np.int32)[:5].tolist()
        transposed = abs(b) > abs(a)
        down, across = (b, c) if transposed else (d, a)
        return cls(transposed, -1 if down < 0 else 1, -1 if across < 0 else 1)

    def apply(self, picture: np.ndarray) -> np.ndarray:
        turned = picture.swapaxes(0, 1) if self.transposed else picture
        return turned[:: self.row_step, :: self.column_step]


class _Layout(NamedTuple):
    frames: FrameIndex
    stored_wh: tuple[int, int]
    orientation: _Orientation


# Indexing reads the whole file, and a file may hold many clips. At 20 bytes a
# frame, this is 120 hours of video.
_LAYOUTS = Memory[_Layout](2**28, lambda layout: layout.frames.nbytes)


class VideoFile(Video):
    """Exact frame access. Safe to share with threads and forked workers."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle: list[Decoder] = []
        with self._naming_faults():
            layout = _LAYOUTS.recall(path, self._examine)
        self._index, self._stored_wh, self._orientation = layout
        width, height = self.size_wh = self._stored_wh
        if self._orientation.transposed:
            self.size_wh = (height, width)
        self.num_frames = len(self._index.starts)
        self.fps = self._index.fps

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), '_idle': []}

    def _examine(self, path: Path) -> _Layout:
        if not path.stat().st_size:
            raise DamagedVideoError('it is empty')
        demuxer = Demuxer(path)
        index = FrameIndex.scan(path, demuxer)
        opened = Decoder(path, index, demuxer)
        first = opened.fetch(0, range(len(index.starts)))
        self._idle = [opened]
        size_wh = (first.width, first.height)
        return _Layout(index, size_wh, _Orientation.of(first))

    def _decode(self, numbers: Sequence[int]) -> Iterator[Frame]:
        wanted = set(numbers)
        # One converter for all frames, since setting one up is slow.
        converter = VideoReformatter()
        with self._naming_faults():
            opened = self._take_decoder()
            for number in numbers:
                frame = opened.fetch(number, wanted)
                rgb = converter.reformat(
                    frame, *self._stored_wh, 'rgb24', threads=1
                )
                upright = self._orientation.apply(rgb.to_ndarray())
                # A frame stored as RGB is still the decoder's own memory.
                copy = np.array if rgb is frame else np.asarray
                yield copy(upright, order='C')
        # The next read often goes on from here.
        self._idle = [opened]

    def _take_decoder(self) -> Decoder:
        with suppress(IndexError):
            opened = self._idle.pop()
            # A forked child would share the file offset with its parent.
            if opened.pid == os.getpid():
                return opened
        return Decoder(self.path, self._index)

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, DamagedVideoError) as error:
            reason = getattr(error, 'strerror', error)
            raise ValueError(
                f'{self.path} is not a readable video: {reason}. Copy it '
                'again, or re-encode it with ffmpeg.'
            ) from error
