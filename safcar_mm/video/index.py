"""Which packet of a video file holds which frame.

Packets are known by their position in the file's decoding order. Frames are
matched to them by that position and never by time, so that frame numbers stay
exact with B-frames, dropped frames and variable frame rates.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from av.video.stream import VideoStream
from numpy.typing import NDArray

from .base import DamagedVideoError
from .packets import CodecRecipe, Demuxer

# Codecs that put exactly one shown frame in each packet.
_FRAME_A_PACKET = {'h264', 'hevc', 'vp9', 'av1', 'mjpeg', 'prores', 'mpeg4'}
# An MPEG-4 packet as small as this may be a placeholder with no picture.
_PLACEHOLDER_BYTES = 20
_MATROSKA_MAGIC = b'\x1a\x45\xdf\xa3'
_MATROSKA_SEGMENT = b'\x18\x53\x80\x67'
_PLACE = np.dtype([('data_at', np.int64), ('size', np.int32)])


@dataclass(frozen=True)
class FrameIndex:
    """A video's packets and frames.

    Attributes:
        packets: One ``PACKET`` row a packet. With a recipe, only its place.
        numbers: The frame that each packet yields, or -1 for none.
        starts: For each frame, the packet from which to decode it.
        fps: The mean frame rate.
        recipe: The decoder's settings, if packets can be read in place.
    """

    packets: NDArray[np.void]
    numbers: NDArray[np.int32]
    starts: NDArray[np.int32]
    fps: float | None
    recipe: CodecRecipe | None

    @classmethod
    def scan(cls, path: Path, demuxer: Demuxer) -> 'FrameIndex':
        """Read the whole file."""
        size = path.stat().st_size
        if (declared := _declared_bytes(path, demuxer.stream)) > size:
            raise DamagedVideoError(
                f'it is cut short, at {size} bytes of {declared}'
            )
        packets = demuxer.describe()
        in_place = (packets['data_at'] >= 0).all()
        recipe = CodecRecipe.of(demuxer.codec) if in_place else None
        shown = _order_without_decoding(demuxer, packets)
        if shown is None:
            shown = np.fromiter(_order_by_decoding(demuxer, packets), np.intp)
        if not len(shown):
            raise DamagedVideoError('it has no frames')
        if len(np.unique(shown)) < len(shown):
            raise DamagedVideoError('its packets hold several frames each')
        numbers = np.full(len(packets), -1, np.int32)
        numbers[shown] = np.arange(len(shown))
        keys = np.where(packets['key'][shown], shown, 0)
        starts = np.maximum.accumulate(keys).astype(np.int32)
        fps = _frame_rate(demuxer, packets, shown)
        if recipe:
            packets = packets[['data_at', 'size']].astype(_PLACE)
        return cls(packets, numbers, starts, fps, recipe)

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return self.packets.nbytes + self.numbers.nbytes + self.starts.nbytes

    def start_before(self, start: int) -> int:
        """The packet of the key frame before that of packet ``start``."""
        return self.starts.item(max(self.numbers.item(start) - 1, 0))


def _frame_rate(
    demuxer: Demuxer, packets: NDArray[np.void], shown: NDArray[np.intp]
) -> float | None:
    """The header's rate, unless the frames' times say otherwise.

    Times are rounded, so a header that agrees with them is more exact. A
    browser's WebM has no rate, and FFmpeg gives its clock's 1,000 instead.
    """
    stream = demuxer.stream
    stated = float(stream.average_rate or stream.guessed_rate or 0)
    if demuxer.container.format.name == 'avi':
        times = np.sort(packets['dts'][shown])
    else:
        times = packets['pts'][shown]
    steps = np.diff(times)
    if not (len(steps) and stream.time_base and (steps > 0).all()):
        return stated or None
    seconds = float(steps.sum()) * float(stream.time_base)
    agrees = abs(seconds * stated - len(steps)) < 2
    return stated if agrees else len(steps) / seconds


def _order_by_decoding(
    demuxer: Demuxer, packets: NDArray[np.void]
) -> Iterator[int]:
    everything = chain(demuxer.packets_from(0, packets), [None])
    for position, packet in enumerate(everything):
        if packet is not None:
            packet.pts = position
        for frame in demuxer.codec.decode(packet):
            if frame.pts is not None:
                yield frame.pts


def _order_without_decoding(
    demuxer: Demuxer, packets: NDArray[np.void]
) -> NDArray[np.intp] | None:
    """The packet of each frame; ``None`` where only decoding can tell."""
    codec = demuxer.codec
    name = codec.codec.canonical_name
    kind = demuxer.container.format.name.split(',')[0]
    # AVI stores no presentation times, so its B-frames cannot be placed.
    timed = kind in ('mov', 'matroska') or (
        kind == 'avi' and not codec.has_b_frames
    )
    if not (timed and name in _FRAME_A_PACKET and packets['key'][:1].any()):
        return None
    if name == 'mpeg4' and packets['size'].min() <= _PLACEHOLDER_BYTES:
        return None
    times = packets['dts' if kind == 'avi' else 'pts']
    order = np.argsort(times)
    # A frame shown before the first key frame refers to one that was cut off.
    if order[0] != 0 or not (np.diff(times[order]) > 0).all():
        return None
    return order[~packets['hidden'][order]]


def _declared_bytes(path: Path, stream: VideoStream) -> int:
    """How long the file says that it is, at least; 0 if it does not say.

    FFmpeg reads a file that was cut short as a shorter video, with no error.
    """
    with path.open('rb') as file:
        head = file.read(128)
    if head.startswith(b'RIFF'):
        size = int.from_bytes(head[4:8], 'little')
        return 0 if size == 2**32 - 1 else size
    before, segment, rest = head.partition(_MATROSKA_SEGMENT)
    if head.startswith(_MATROSKA_MAGIC) and rest:
        # The leading zero bits of an EBML number give its length, and all
        # ones stand for "unknown", as in a recording from a browser.
        length = 9 - rest[0].bit_length()
        unknown = 2 ** (7 * length) - 1
        size = int.from_bytes(rest[:length], 'big') & unknown
        return 0 if size == unknown else len(before + segment) + length + size
    entries = stream.index_entries
    return entries[-1].pos + entries[-1].size if len(entries) else 0
