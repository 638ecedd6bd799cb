"""Something-Else: JSON parts that map a video id to its labelled frames."""

import codecs
import mmap
from pathlib import Path

import msgspec
import numpy as np

from safcar_mm.tracks.formats.common import Videos, frame_from_name, located
from safcar_mm.tracks.record import BoxTracks

HEIGHT = 240
FPS = 12.0
_LAYOUT = (
    '{video: [{name, labels: [{box2d: {x1, y1, x2, y2}, category, '
    'standard_category}]}]}'
)


class _Box(msgspec.Struct, gc=False):
    x1: float
    y1: float
    x2: float
    y2: float


class _Label(msgspec.Struct, gc=False):
    box2d: _Box
    standard_category: str
    category: str | None = None
    score: float | None = None


class _Frame(msgspec.Struct, gc=False):
    name: str
    labels: list[_Label] | None


_decode_frames = msgspec.json.Decoder(list[_Frame]).decode


def read(paths: list[Path]) -> Videos:
    """Read the parts, with one video's objects in memory at a time."""
    for path in paths:
        yield from _read_part(path)


def _read_part(path: Path) -> Videos:
    try:
        # Raw values are slices of the mapped file, not copies.
        videos = msgspec.json.decode(_map(path), type=dict[str, msgspec.Raw])
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise ValueError(
            f'{path} is not whole Something-Else JSON ({error}); expected '
            f'UTF-8 text like {_LAYOUT}'
        ) from None
    for video, raw in videos.items():
        with located(path, f'video {video!r}', _LAYOUT):
            tracks = _tracks(raw)
        yield path, video, tracks


def _map(path: Path) -> memoryview:
    with path.open('rb') as file:
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return data[3:] if data[:3] == codecs.BOM_UTF8 else data


def _tracks(raw: msgspec.Raw) -> BoxTracks:
    try:
        frames = _decode_frames(raw)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f'{error}; expected {_LAYOUT}') from None
    numbers: list[int] = []
    labels: list[_Label] = []
    for frame in frames:
        if frame.labels:
            numbers += [frame_from_name(frame.name)] * len(frame.labels)
            labels += frame.labels
    corners: list[float] = []
    for label in labels:
        corners += msgspec.structs.astuple(label.box2d)
    return BoxTracks.from_rows(
        numbers,
        [label.standard_category for label in labels],
        list(map(_category, labels)),
        np.array(corners).reshape(-1, 4),
        [np.nan if label.score is None else label.score for label in labels],
        height=HEIGHT,
        fps=FPS,
    )


def _category(label: _Label) -> str:
    if label.standard_category == 'hand':
        return 'hand'
    noun = (label.category or '').strip() or 'object'
    # A hand that is acted on is an object, not the hand that acts.
    return 'hand (object)' if noun.lower() == 'hand' else noun
