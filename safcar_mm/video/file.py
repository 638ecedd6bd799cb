"""A video file, decoded by FFmpeg through PyAV."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from . import decoder
from .base import Frame, Video
from .decoder import DamagedVideoError, Decoder
from .index import FrameIndex


class VideoFile(Video):
    """Exact frame access. Safe to share with threads and forked workers."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._naming_faults():
            stat = path.stat()
            if not stat.st_size:
                raise DamagedVideoError('it is empty')
            known = None
            if stat.st_size > decoder.SMALL_FILE_BYTES:
                version = (stat.st_ino, stat.st_size, stat.st_mtime_ns)
                known = _remembered_index(path.absolute(), version)
            opened = Decoder(path, known)
            first = opened.fetch(0, range(len(opened.index.starts)))
        self._index = opened.index
        self._idle = [opened]
        self._stored_wh = (first.width, first.height)
        self._turns = round(first.rotation / 90) % 4
        width, height = self._stored_wh
        self.size_wh = (height, width) if self._turns % 2 else (width, height)
        self.num_frames = len(self._index.starts)
        rate = opened.stream.average_rate or opened.stream.guessed_rate
        self.fps = float(rate) if rate else None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), '_idle': []}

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
                upright = np.rot90(rgb.to_ndarray(), self._turns)
                # A frame stored as RGB is still the decoder's own memory.
                copy = np.array if rgb is frame else np.asarray
                yield copy(upright, order='C')
        # The next read often goes on from here.
        self._idle = [opened]

    def _take_decoder(self) -> Decoder:
        try:
            opened = self._idle.pop()
        except IndexError:
            return Decoder(self.path, self._index)
        # A forked child would share the file offset with its parent.
        if opened.pid != os.getpid():
            return Decoder(self.path, self._index)
        return opened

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


@lru_cache(maxsize=64)
def _remembered_index(path: Path, version: tuple[int, ...]) -> FrameIndex:
    """Indexing reads the whole file, and a long one holds many clips."""
    return Decoder(path).index
