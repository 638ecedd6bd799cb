"""One open video file, and how far decoding has come in it."""

import os
from collections import deque
from collections.abc import Container, Iterator
from pathlib import Path

import av

from .base import DamagedVideoError
from .index import FrameIndex
from .packets import Demuxer, read_in_place

# How many key frames to go back from one that does not give a frame.
_RETRIES = 3


class Decoder:
    """Decodes on one thread, which suits data workers and survives a fork."""

    _frame: av.VideoFrame | None
    _number: int
    _start: int
    _position: int

    def __init__(
        self, path: Path, index: FrameIndex, demuxer: Demuxer | None = None
    ) -> None:
        self.pid = os.getpid()
        self.index = index
        self._path = path
        if index.recipe and not demuxer:
            self._codec = index.recipe.build()
        else:
            self._demuxer = demuxer or Demuxer(path)
            self._codec = self._demuxer.codec
        self._can_skip = self._codec.name == 'h264'
        self._jump(0)

    def fetch(self, number: int, wanted: Container[int]) -> av.VideoFrame:
        """Decode one frame, keeping those of ``wanted`` within easy reach."""
        if self._frame is not None and number == self._number:
            return self._frame
        start = int(self.index.starts[number])
        behind = number < self._number or number in self._skipped
        if behind or start > self._position:
            self._jump(start)
        # With intra refresh, a key frame only begins to renew the picture, and
        # the frames until that is done need the key frame before it.
        for _ in range(_RETRIES):
            try:
                return self._advance(number, wanted)
            except DamagedVideoError:
                if not self._start:
                    raise
                self._jump(self.index.start_before(self._start))
        return self._advance(number, wanted)

    def _advance(self, number: int, wanted: Container[int]) -> av.VideoFrame:
        while self._number < number:
            while not self._ready:
                self._feed(number, wanted)
            frame = self._ready.popleft()
            found = (
                -1 if frame.pts is None else self.index.numbers.item(frame.pts)
            )
            # Frames shown before the key frame lack their references.
            if found < 0 or self.index.starts[found] < self._start:
                continue
            if frame.is_corrupt:
                raise DamagedVideoError(f'frame {found} is corrupt')
            self._frame, self._number = frame, found
        if self._frame is None or self._number != number:
            raise DamagedVideoError(f'frame {number} does not decode')
        return self._frame

    def _jump(self, start: int) -> None:
        self._packets = self._packets_from(start)
        self._codec.flush_buffers()
        self._start = self._position = start
        self._ready: deque[av.VideoFrame] = deque()
        self._skipped: set[int] = set()
        self._frame = None
        self._number = -1

    def _packets_from(self, start: int) -> Iterator[av.Packet]:
        if self.index.recipe:
            return read_in_place(self._path, self.index.packets[start:])
        return self._demuxer.packets_from(start, self.index.packets)

    def _feed(self, number: int, wanted: Container[int]) -> None:
        if self._position > len(self.index.packets):
            raise DamagedVideoError(f'it ends before frame {number}')
        packet = next(self._packets, None)
        if packet is not None:
            packet.pts = self._position
            if self._can_skip:
                its_frame = self.index.numbers.item(self._position)
                needed = its_frame in wanted
                self._codec.skip_frame = 'DEFAULT' if needed else 'NONREF'
                if not needed and its_frame > number:
                    self._skipped.add(its_frame)
        self._ready.extend(self._codec.decode(packet))
        end = len(self.index.packets) + 1
        self._position = end if packet is None else self._position + 1
