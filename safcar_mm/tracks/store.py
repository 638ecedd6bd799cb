"""The track store: the boxes of many videos in one memory-mapped file.

Format 1, little-endian, in this order:

header
    ``_HEADER``. It is written last, so an unfinished file is no store.
blocks
    One a video, each at a multiple of 4 bytes: int32 frames, tracks and
    categories, float32 scores and corners, then its track names as JSON.
entries
    One ``_ENTRY`` a video, in the order of writing.
hashes, order
    The uint32 CRC-32 of each id, ascending, then the entry that each belongs
    to. A look-up is a binary search that touches a few pages.
ids
    UTF-8, end to end.
categories
    Their names as JSON, to the end of the file.
"""

import mmap
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from safcar_mm.files.whole import whole_file
from safcar_mm.tracks.record import BoxTracks

FORMAT_VERSION = 1
_MAGIC = b'SAFCARTRACKS'
# Magic, version, file size, videos, offset of entries, offset of categories.
_HEADER = struct.Struct('<12sI4Q')
# Id's offset among the ids and length; block's offset, boxes and bytes of
# track names; width, height, frames and fps, each 0 where unknown.
_ENTRY = struct.Struct('<QIQQI3Id')
_INT, _FLOAT, _HASH = np.dtype('<i4'), np.dtype('<f4'), np.dtype('<u4')
_decode_names = msgspec.json.Decoder(tuple[str, ...]).decode


class TrackStore(Mapping[str, BoxTracks]):
    """A read-only mapping from video id to its boxes, in writing order.

    Opening reads the header alone, and pickling keeps only the path. Arrays
    are read-only views of the file, whose pages all processes share. Every
    video's ``category_names`` is the store's own tuple.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._absolute_path = self.path.absolute()
        with self.path.open('rb') as file:
            header = self._read_header(file)
            self._data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._count, self._entries_at, self._categories_at = header
        hashes_at = self._entries_at + self._count * _ENTRY.size
        self._ids_at = hashes_at + 2 * self._count * _HASH.itemsize
        if not self._ids_at <= self._categories_at < len(self._data):
            raise self._damaged('its index lies outside the file')
        self._hashes, self._order = np.frombuffer(
            self._data, _HASH, 2 * self._count, hashes_at
        ).reshape(2, self._count)

    @classmethod
    def write(
        cls,
        path: str | Path,
        videos: Iterable[tuple[str, BoxTracks]],
        *,
        overwrite: bool = False,
    ) -> 'TrackStore':
        """Write a store, holding one video in memory at a time."""
        with (
            whole_file(path, overwrite=overwrite) as partial,
            partial.open('wb', buffering=2**20) as file,
        ):
            writer = _Writer(file)
            for video, tracks in videos:
                writer.add(video, tracks)
            writer.finish()
        return cls(path)

    @cached_property
    def category_names(self) -> tuple[str, ...]:
        """Every video's category names, in order of first appearance."""
        try:
            return _decode_names(self._data[self._categories_at :])
        except (ValueError, msgspec.DecodeError) as error:
            raise self._damaged(f'category names: {error}') from error

    @property
    def num_boxes(self) -> int:
        """How many boxes all the videos have, counted from the index."""
        return sum(self._entry(number)[3] for number in range(self._count))

    def __getitem__(self, video: str) -> BoxTracks:
        entry = self._find(video)
        if entry is None:
            raise KeyError(video)
        _, _, start, count, names_size, width, height, length, fps = entry
        category_names = self.category_names
        try:
            ints = np.frombuffer(self._data, _INT, 3 * count, start)
            floats = np.frombuffer(
                self._data, _FLOAT, 5 * count, start + ints.nbytes
            )
            names_at = start + ints.nbytes + floats.nbytes
            return BoxTracks(
                ints[:count],
                ints[count : 2 * count],
                ints[2 * count :],
                floats[count:].reshape(count, 4),
                floats[:count],
                _decode_names(self._data[names_at : names_at + names_size]),
                category_names,
                width or None,
                height or None,
                length or None,
                fps or None,
            )
        except (ValueError, OverflowError, msgspec.DecodeError) as error:
            raise self._damaged(f'video {video!r}: {error}') from error

    def __contains__(self, video: object) -> bool:
        return self._find(video) is not None

    def __iter__(self) -> Iterator[str]:
        for number in range(self._count):
            try:
                video = self._id(self._entry(number)).decode()
            except UnicodeDecodeError as error:
                raise self._damaged(f'id number {number}: {error}') from error
            if video not in self:
                raise self._damaged(f'{video!r} is missing from its index')
            yield video

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._absolute_path,)

    def __repr__(self) -> str:
        return f'TrackStore({str(self.path)!r}, videos={self._count})'

    # Mapping would compare every video, and so could not be hashed.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def _find(self, video: object) -> tuple[Any, ...] | None:
        if not isinstance(video, str):
            return None
        key = video.encode(errors='surrogatepass')
        crc = zlib.crc32(key)
        # Given a Python int, searchsorted would widen the whole array.
        at = int(self._hashes.searchsorted(np.uint32(crc)))
        while at < self._count and self._hashes.item(at) == crc:
            entry = self._entry(self._order.item(at))
            if self._id(entry) == key:
                return entry
            at += 1
        return None

    def _entry(self, number: int) -> tuple[Any, ...]:
        if number >= self._count:
            raise self._damaged(f'its index names video number {number}')
        offset = self._entries_at + number * _ENTRY.size
        return _ENTRY.unpack_from(self._data, offset)

    def _id(self, entry: tuple[Any, ...]) -> bytes:
        start = self._ids_at + entry[0]
        return self._data[start : start + entry[1]]

    def _read_header(self, file: BinaryIO) -> list[int]:
        header = file.read(_HEADER.size)
        if not _MAGIC.startswith(header[: len(_MAGIC)]):
            raise ValueError(
                f'{self.path} is not a track store; make one from your '
                'annotations with `safcar-mm convert`'
            )
        if len(header) < _HEADER.size:
            raise self._damaged(f'truncated to {len(header)} bytes')
        _, version, size, *layout = _HEADER.unpack(header)
        if version != FORMAT_VERSION:
            raise ValueError(
                f'{self.path} is a track store of format {version}, and this '
                f'release reads format {FORMAT_VERSION}; upgrade safcar_mm to '
                'read a newer format'
            )
        found = file.seek(0, 2)
        if found != size:
            change = 'truncated' if found < size else 'grown'
            raise self._damaged(f'{change} from {size:,} to {found:,} bytes')
        return layout

    def _damaged(self, cause: str) -> ValueError:
        return ValueError(
            f'the track store {self.path} is damaged ({cause}); copy or '
            'convert it again'
        )


class _Writer:
    """Streams blocks to a file, and keeps only the index until the end."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._offset = file.write(bytes(_HEADER.size))
        self._entries: dict[bytes, bytes] = {}
        self._ids_size = 0
        self._categories: dict[str, int] = {}
        self._last_names: tuple[str, ...] = ()
        self._last_codes = np.empty(0, _INT)

    def add(self, video: str, tracks: BoxTracks) -> None:
        key = video.encode()
        if key in self._entries:
            raise ValueError(
                f'video {video!r} is given twice; keep all its boxes together'
            )
        names = msgspec.json.encode(list(map(str, tracks.track_names)))
        codes = self._category_codes(tracks.category_names)
        block = b''.join(
            (
                np.asarray(tracks.frames, _INT).tobytes(),
                np.asarray(tracks.tracks, _INT).tobytes(),
                codes.take(tracks.categories).tobytes(),
                np.asarray(tracks.scores, _FLOAT).tobytes(),
                np.asarray(tracks.xyxy, _FLOAT).tobytes(),
                names,
                bytes(-len(names) % 4),
            )
        )
        self._entries[key] = _ENTRY.pack(
            self._ids_size,
            len(key),
            self._offset,
            len(tracks),
            len(names),
            int(tracks.width or 0),
            int(tracks.height or 0),
            int(tracks.num_frames or 0),
            tracks.fps or 0,
        )
        self._ids_size += len(key)
        self._offset += self._file.write(block)

    def finish(self) -> None:
        file = self._file
        hashes = np.fromiter(map(zlib.crc32, self._entries), _HASH)
        order = hashes.argsort(kind='stable').astype(_HASH)
        file.writelines(self._entries.values())
        file.write(hashes[order].tobytes() + order.tobytes())
        file.writelines(self._entries)
        categories_at = file.tell()
        file.write(msgspec.json.encode(list(map(str, self._categories))))
        layout = file.tell(), len(self._entries), self._offset, categories_at
        file.seek(0)
        file.write(_HEADER.pack(_MAGIC, FORMAT_VERSION, *layout))

    def _category_codes(self, names: tuple[str, ...]) -> np.ndarray:
        # Videos read from another store share one long tuple.
        if names is not self._last_names:
            known = self._categories
            codes = [known.setdefault(name, len(known)) for name in names]
            self._last_names, self._last_codes = names, np.array(codes, _INT)
        return self._last_codes
