"""Which packet of a video file holds which frame.

Packets are known by their position in the file's decoding order. Frames are
matched to them by that position and never by time, so that frame numbers stay
exact with B-frames, dropped frames and variable frame rates.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

# Codecs that put exactly one shown frame in each packet.
_FRAME_A_PACKET = {'h264', 'hevc', 'vp9', 'av1', 'mjpeg', 'prores', 'mpeg4'}
# An MPEG-4 packet as small as this may be a placeholder with no picture.
_PLACEHOLDER_BYTES = 20
_MATROSKA_MAGIC = b'\x1a\x45\xdf\xa3'
_MATROSKA_SEGMENT = b'\x18\x53\x80\x67'

PACKET = np.dtype(
    [
        ('pts', np.float64),
        ('dts', np.float64),
        ('offset', np.float64),
        ('size', np.int64),
        ('key', bool),
        ('hidden', bool),
    ]
)


@dataclass(frozen=True)
class FrameIndex:
    """A video's packets and frames.

    Attributes:
        packets: One ``PACKET`` row a packet; NaN where the file has no value.
        numbers: The frame that each packet yields, or -1 for none.
        starts: For each frame, the packet from which to decode it.
    """

    packets: NDArray[np.void]
    numbers: NDArray[np.intp]
    starts: NDArray[np.intp]

    @classmethod
    def build(
        cls, packets: NDArray[np.void], shown: NDArray[np.intp]
    ) -> 'FrameIndex':
        """From the packet of each frame, in the order that they are shown."""
        numbers = np.full(len(packets), -1)
        numbers[shown] = np.arange(len(shown))
        keys = np.where(packets['key'][shown], shown, 0)
        return cls(packets, numbers, np.maximum.accumulate(keys))


def describe_packets(packets: Iterable[av.Packet]) -> NDArray[np.void]:
    """One ``PACKET`` row for each packet."""
    rows = (
        (p.pts, p.dts, p.pos, p.size, p.is_keyframe, p.is_discard)
        for p in packets
    )
    return np.fromiter(rows, PACKET)


def order_without_decoding(
    container: InputContainer, stream: VideoStream, packets: NDArray[np.void]
) -> NDArray[np.intp] | None:
    """The packet of each frame; ``None`` where only decoding can tell."""
    codec = stream.codec_context
    name = codec.codec.canonical_name
    kind = container.format.name.split(',')[0]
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


def declared_bytes(path: Path, stream: VideoStream) -> int:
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
