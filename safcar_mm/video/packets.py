"""The compressed frames of a file, through FFmpeg's demuxer or around it.

Opening a container reads its whole table of frames, which takes longer the
longer the video. Most files hold each packet in one piece, so once they are
indexed a clip is read straight from its place in the file.
"""

import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from numpy.typing import NDArray

from .base import DamagedVideoError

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
# Codecs that need nothing from their container but these settings.
_SELF_CONTAINED = {'h264', 'hevc', 'vp8', 'vp9', 'av1', 'mpeg4', 'mjpeg'}
_SETTINGS = (
    *('extradata', 'codec_tag', 'width', 'height', 'reorder_depth'),
    *('color_range', 'colorspace', 'color_primaries', 'color_trc'),
)
# The most that a container puts between a packet's offset and its data.
_HEADER_BYTES = 32

# NaN stands where the file has no value. ``data_at`` is -1 where the packet
# cannot be read without the demuxer.
PACKET = np.dtype(
    [
        ('pts', np.float64),
        ('dts', np.float64),
        ('offset', np.float64),
        ('data_at', np.int64),
        ('size', np.int32),
        ('key', bool),
        ('hidden', bool),
    ]
)


class Demuxer:
    """An open container, and its video stream."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._open()
        self.codec = self.stream.codec_context
        self.codec.thread_count = 1

    def describe(self) -> NDArray[np.void]:
        """One ``PACKET`` row for each packet of the file."""
        return np.fromiter(self._rows(), PACKET)

    def packets_from(
        self, start: int, packets: NDArray[np.void]
    ) -> Iterator[av.Packet]:
        """The packets from number ``start``, a key frame, on."""
        if start and (found := self._seek(packets[start])):
            return found
        # Counting packets from the top is always exact, and decodes nothing.
        if not self._unread:
            self._close()
            self._open()
        return islice(self._demux(), start, None)

    def _open(self) -> None:
        self.container = av.open(
            str(self._path.absolute()),
            container_options=_OPEN_OPTIONS,
            **_ANY_TAGS,
        )
        # A container is in a reference cycle, so it would linger, open.
        self._close = weakref.finalize(self, self.container.close)
        stream = self.container.streams.best('video')
        if not isinstance(stream, av.VideoStream) or not stream.codec_context:
            raise DamagedVideoError('it has no video stream')
        self.stream = stream
        self._unread = True

    def _demux(self) -> Iterator[av.Packet]:
        self._unread = False
        return (p for p in self.container.demux(self.stream) if p.size)

    def _rows(self) -> Iterator[tuple]:
        at = 0 if self.codec.codec.canonical_name in _SELF_CONTAINED else -1
        with self._path.open('rb') as file:
            for p in self._demux():
                at = _locate(p, file) if at >= 0 else -1
                flags = p.is_keyframe, p.is_discard
                yield p.pts, p.dts, p.pos, at, p.size, *flags

    def _seek(self, key: np.void) -> Iterator[av.Packet] | None:
        """Packets from a key frame on, if a seek lands at or before it."""
        time = np.fmin(key['pts'], key['dts'])
        if np.isnan(time + key['offset']):
            return None
        packets = self._demux()
        try:
            self.container.seek(int(time), stream=self.stream)
        except av.FFmpegError:
            return None
        for packet in packets:
            if (packet.pos, packet.size) == (key['offset'], key['size']):
                return chain([packet], packets)
            if (packet.pos or 0) > key['offset']:
                break
        return None


@dataclass(frozen=True)
class CodecRecipe:
    """How to set up a file's decoder without opening its container."""

    name: str
    settings: dict[str, Any]

    @classmethod
    def of(cls, codec: av.VideoCodecContext) -> 'CodecRecipe':
        return cls(codec.name, {key: getattr(codec, key) for key in _SETTINGS})

    def build(self) -> av.VideoCodecContext:
        codec: Any = av.CodecContext.create(self.name, 'r')
        codec.thread_count = 1
        for key, value in self.settings.items():
            setattr(codec, key, value)
        return codec


def read_in_place(path: Path, places: NDArray[np.void]) -> Iterator[av.Packet]:
    """The packets whose ``data_at`` and ``size`` are in ``places``."""
    with path.open('rb') as file:
        for place in places:
            at, size = place.item()
            file.seek(at)
            # A packet made by its size has the padding that decoders need.
            packet = av.Packet(size)
            data = file.read(size)
            if len(data) < size:
                raise DamagedVideoError('it was cut short while being read')
            packet.update(data)
            yield packet


def _locate(packet: av.Packet, file: BinaryIO) -> int:
    """Where the file holds all that the decoder gets of a packet, or -1."""
    if packet.pos is None or packet.has_sidedata('new_extradata'):
        return -1
    data = bytes(packet)
    file.seek(packet.pos)
    around = file.read(_HEADER_BYTES + len(data))
    at = around.find(data[:_HEADER_BYTES])
    return packet.pos + at if at >= 0 and around.startswith(data, at) else -1
