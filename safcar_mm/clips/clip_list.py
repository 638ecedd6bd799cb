"""Labelled clips, held as columns."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, overload

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from safcar_mm.tracks.record import MAX_FRAMES, BoxTracks

SPLITS = ('train', 'val', 'test')
# Marks a number, or a split, that the list does not give.
UNSET = -1

# Says where in its file a row is.
Place = Callable[[int], str]


@dataclass(frozen=True, slots=True)
class Clip:
    """One labelled video, or a span of one.

    Attributes:
        video: The video's id.
        labels: Class names; exactly one unless the data is multi-label.
        start: First frame, from 0; None for the whole video.
        end: One past the last frame; None for the video's end.
        split: ``train``, ``val`` or ``test``, if the list says.
        size_wh: The frame size, if the list says.
        extra: The list's other columns.
        start_time: The start in seconds, if the list gives times. ``start``
            and ``end`` are then None until a frame rate is applied.
        end_time: The end in seconds; None for the video's end.
        listed_as: The list's spelling of ``video``, if the store's differs.
    """

    video: str
    labels: tuple[str, ...]
    start: int | None = None
    end: int | None = None
    split: str | None = None
    size_wh: tuple[int, int] | None = None
    extra: Mapping[str, str] = field(default_factory=dict)
    start_time: float | None = None
    end_time: float | None = None
    listed_as: str | None = None

    @property
    def id(self) -> str:
        """``video``, ``video:30-75`` or ``video:1s-2.5s``, as it is listed."""
        video = self.listed_as or self.video
        if self.start_time is not None:
            end = f'{self.end_time:.13g}s' if self.end_time else ''
            return f'{video}:{self.start_time:.13g}s-{end}'
        if self.start is None and self.end is None:
            return video
        return f'{video}:{self.start or 0}-{self.end or ""}'

    def rows_in(self, tracks: BoxTracks) -> slice:
        """The rows of its video's boxes that lie inside it."""
        return tracks.rows_between(self.start or 0, self.end or MAX_FRAMES)


class TextColumn(NamedTuple):
    """Text as an index a row into the distinct values."""

    codes: NDArray[np.int32]
    values: pa.StringArray

    @classmethod
    def from_codes(cls, codes: NDArray, values: list[str]) -> 'TextColumn':
        return cls(codes, pa.array(values, pa.string()))

    @classmethod
    def from_cells(cls, cells: Sequence[str]) -> 'TextColumn':
        encoded = pa.array(cells, pa.string()).dictionary_encode()
        return cls(encoded.indices.to_numpy(), encoded.dictionary)

    def cell(self, row: int) -> str:
        return self.values[self.codes.item(row)].as_py()

    def distinct(self) -> list[str]:
        """The values that some row has, in the file's order."""
        used = np.flatnonzero(np.bincount(self.codes))
        return self.values.take(used).to_pylist()

    def take(self, rows: NDArray) -> 'TextColumn':
        return TextColumn(self.codes[rows], self.values)


@dataclass(frozen=True, eq=False, repr=False)
class ClipList(Sequence[Clip]):
    """The clips of one file; `read_clips` makes it.

    A `Clip` is built on request. No Python object is kept for a row, since
    reference counting would copy it into every forked data worker.

    Attributes:
        path: The file.
        classes: Class names, the same for every selection from the file.
        multi_label: Whether any row of the file has several labels.
        videos: Each row's video id.
        label_codes: ``(R,)`` indices into ``label_sets``.
        label_sets: The combinations of labels that occur.
        spans: ``(R, 2)`` start and end, or ``UNSET``.
        sizes_wh: ``(R, 2)`` width and height, or ``UNSET``.
        split_codes: ``(R,)`` indices into ``SPLITS``, or ``UNSET``.
        extra: The other columns.
        times: ``(R, 2)`` start and end in seconds, or NaN.
        says_frames: Whether the header names frames as the spans' unit.
        listed_as: The list's own ids, if ``videos`` has the store's.
    """

    path: Path
    classes: tuple[str, ...]
    multi_label: bool
    videos: TextColumn
    label_codes: NDArray[np.int32]
    label_sets: tuple[tuple[str, ...], ...]
    spans: NDArray[np.int32]
    sizes_wh: NDArray[np.int32]
    split_codes: NDArray[np.int8]
    extra: Mapping[str, TextColumn]
    times: NDArray[np.float64]
    says_frames: bool = False
    listed_as: TextColumn | None = None

    @classmethod
    def of_whole_videos(
        cls,
        path: Path,
        videos: TextColumn,
        label_codes: NDArray[np.int32],
        label_sets: Iterable[tuple[str, ...]],
        extra: Mapping[str, TextColumn],
    ) -> 'ClipList':
        """Clips with no span, size or split, whose labels are the classes."""
        label_sets = tuple(label_sets)
        unset = np.full((len(label_codes), 2), UNSET, np.int32)
        return cls(
            path=path,
            classes=tuple(sorted(set().union(*label_sets))),
            multi_label=any(len(labels) > 1 for labels in label_sets),
            videos=videos,
            label_codes=label_codes,
            label_sets=label_sets,
            spans=unset,
            sizes_wh=unset,
            split_codes=unset[:, 0].astype(np.int8),
            extra=extra,
            times=np.full(unset.shape, np.nan),
        )

    def __len__(self) -> int:
        return len(self.label_codes)

    def __repr__(self) -> str:
        return f'ClipList({str(self.path)!r}, clips={len(self)})'

    @overload
    def __getitem__(self, row: int) -> Clip: ...

    @overload
    def __getitem__(self, row: slice) -> 'ClipList': ...

    def __getitem__(self, row: int | slice) -> 'Clip | ClipList':
        if isinstance(row, slice):
            return self.take(np.arange(len(self))[row])
        start, end = self.spans[row].tolist()
        width, height = self.sizes_wh[row].tolist()
        split = self.split_codes.item(row)
        start_time, end_time = self.times[row].tolist()
        return Clip(
            self.videos.cell(row),
            self.label_sets[self.label_codes.item(row)],
            None if start == UNSET else start,
            None if end == UNSET else end,
            None if split == UNSET else SPLITS[split],
            None if width == UNSET else (width, height),
            {name: text.cell(row) for name, text in self.extra.items()},
            None if math.isnan(start_time) else start_time,
            None if math.isnan(end_time) else end_time,
            self.listed_as.cell(row) if self.listed_as else None,
        )

    @property
    def splits(self) -> tuple[str, ...]:
        """The splits that have clips; none without a split column."""
        return tuple(
            split
            for code, split in enumerate(SPLITS)
            if (self.split_codes == code).any()
        )

    def select(self, split: str | None) -> 'ClipList':
        """The clips of one split, which must have some; all for None."""
        if split is None:
            return self
        if split not in self.splits:
            found = ', '.join(self.splits) or 'no split column'
            raise ValueError(
                f'{self.path} has no {split!r} clips (it has {found}); mark '
                'some in a split column, as `safcar-mm split holdout` does'
            )
        return self.take(
            np.flatnonzero(self.split_codes == SPLITS.index(split))
        )

    def training(self) -> 'ClipList':
        """The ``train`` clips; all of them without a split column."""
        return self.select('train' if self.splits else None)

    def take(self, rows: ArrayLike) -> 'ClipList':
        """The clips at these indices, with the same classes."""
        rows = np.asarray(rows, np.intp)
        return replace(
            self,
            videos=self.videos.take(rows),
            label_codes=self.label_codes[rows],
            spans=self.spans[rows],
            sizes_wh=self.sizes_wh[rows],
            split_codes=self.split_codes[rows],
            extra={name: text.take(rows) for name, text in self.extra.items()},
            times=self.times[rows],
            listed_as=self.listed_as.take(rows) if self.listed_as else None,
        )

    def column(self, name: str) -> list[str]:
        """Every cell of ``video``, ``label`` or one of the other columns."""
        name = name.lower()
        if name == 'label':
            return [';'.join(self.label_sets[i]) for i in self.label_codes]
        columns = {'video': self.videos, **self.extra}
        if name not in columns:
            raise ValueError(
                f'{self.path} has no column {name!r} to use here; choose one '
                f'of label, {", ".join(columns)}'
            )
        codes, values = columns[name]
        return values.take(codes).to_pylist()

    def rows_by_video(self) -> dict[str, list[int]]:
        """For each video, the indices of its clips."""
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(self.column('video')):
            rows.setdefault(name, []).append(row)
        return rows

    def rows_by_class(self) -> dict[str, list[int]]:
        """For each class, the indices of the clips that have it."""
        rows: dict[str, list[int]] = {name: [] for name in self.classes}
        for row, code in enumerate(self.label_codes.tolist()):
            for name in self.label_sets[code]:
                rows[name].append(row)
        return rows


def split_names(cell: str) -> tuple[str, ...]:
    """The distinct names that a cell joins with ``;``."""
    return tuple(dict.fromkeys(filter(None, map(str.strip, cell.split(';')))))
