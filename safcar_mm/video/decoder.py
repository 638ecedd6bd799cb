"""One open video file, and how far decoding has come in it."""

import os
import weakref
from collections import deque
from collections.abc import Container, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from .index import (
    FrameIndex,
    declared_bytes,
    describe_packets,
    order_without_decoding,
)

# The packets of a file up to this size are read once and kept.
SMALL_FILE_BYTES = 2**24
# Playlists are left out: they would make FFmpeg open other files or URLs.
_OPEN_OPTIONS = {
    'format_whitelist': 'mov,matroska,avi,gif,mpeg,mpegts,mpegvideo,flv,asf,'
    'ogg,mxf,h264,hevc,m4v,ivf,yuv4mpegpipe',
    'protocol_whitelist': 'file',
}
# Before PyAV 19, a tag that is not UTF-8 stops a file from opening.
_ANY_TAGS: dict[str, Any] = (
    {'metadata_errors': 'ignore'}
    if int(av.__version__.partition('.')[0]) < 19
    else {}
)


class DamagedVideoError(Exception):
    """Says what is wrong with a file; the caller adds its name."""


class Decoder:
    """Decodes on one thread, which suits data workers and survives a fork."""

    _frame: av.VideoFrame | None
    _number: int
    _start: int
    _position: int

    def __init__(self, path: Path, index: FrameIndex | None = None) -> None:
        self.pid = os.getpid()
        self._path = path
        self._kept: list[av.Packet] | None = None
        self._open()
        self.index = index or self._scan()
        self._jump(0)

    def fetch(self, number: int, wanted: Container[int]) -> av.VideoFrame:
        """Decode one frame, keeping those of ``wanted`` within easy reach."""
        if self._frame is not None and number == self._number:
            return self._frame
        start = int(self.index.starts[number])
        behind = number < self._number or number in self._skipped
        if behind or start > self._position:
            self._jump(start)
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

    def _open(self) -> None:
        self._container = av.open(
            str(self._path.absolute()),
            container_options=_OPEN_OPTIONS,
            **_ANY_TAGS,
        )
        # A container is in a reference cycle, so it would linger, open.
        self._close = weakref.finalize(self, self._container.close)
        stream = self._container.streams.best('video')
        if not isinstance(stream, av.VideoStream) or not stream.codec_context:
            raise DamagedVideoError('it has no video stream')
        self.stream, self._codec = stream, stream.codec_context
        self._codec.thread_count = 1
        self._can_skip = self._codec.name == 'h264'
        self._unread = True

    def _demux(self) -> Iterator[av.Packet]:
        self._unread = False
        return (p for p in self._container.demux(self.stream) if p.size)

    def _scan(self) -> FrameIndex:
        size = self._path.stat().st_size
        if (declared := declared_bytes(self._path, self.stream)) > size:
            raise DamagedVideoError(
                f'it is cut short, at {size} bytes of {declared}'
            )
        if size <= SMALL_FILE_BYTES:
            self._kept = list(self._demux())
        packets = describe_packets(self._kept or self._demux())
        shown = order_without_decoding(self._container, self.stream, packets)
        if shown is None:
            shown = np.fromiter(self._order_by_decoding(), np.intp)
        if not len(shown):
            raise DamagedVideoError('it has no frames')
        if len(np.unique(shown)) < len(shown):
            raise DamagedVideoError('its packets hold several frames each')
        return FrameIndex.build(packets, shown)

    def _order_by_decoding(self) -> Iterator[int]:
        packets = chain(self._packets_from(0), [None])
        for position, packet in enumerate(packets):
            if packet is not None:
                packet.pts = position
            for frame in self._codec.decode(packet):
                if frame.pts is not None:
                    yield frame.pts

    def _packets_from(self, start: int) -> Iterator[av.Packet]:
        if self._kept is not None:
            return iter(self._kept[start:])
        if start and (packets := self._seek(self.index.packets[start])):
            return packets
        # Counting packets from the top is always exact, and decodes nothing.
        if not self._unread:
            self._close()
            self._open()
        return islice(self._demux(), start, None)

    def _seek(self, key: np.void) -> Iterator[av.Packet] | None:
        """Packets from a key frame on, if a seek lands at or before it."""
        time = np.fmin(key['pts'], key['dts'])
        if np.isnan(time + key['offset']):
            return None
        packets = self._demux()
        try:
            self._container.seek(int(time), stream=self.stream)
        except av.FFmpegError:
            return None
        for packet in packets:
            if (packet.pos, packet.size) == (key['offset'], key['size']):
                return chain([packet], packets)
            if (packet.pos or 0) > key['offset']:
                break
        return None
