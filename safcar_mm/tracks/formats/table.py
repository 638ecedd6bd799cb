"""Our own table: ``video,frame,track,category,x1,y1,x2,y2[,score]``."""

import logging
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from safcar_mm.tracks.formats.common import Videos, located
from safcar_mm.tracks.record import MAX_FRAMES, BoxTracks
from safcar_mm.tracks.tables import Table, read_table, write_table

CORNERS = ('x1', 'y1', 'x2', 'y2')
COLUMNS = ('video', 'frame', 'track', 'category', *CORNERS)
_BATCH_ROWS = 20_000


def read(paths: list[Path]) -> Videos:
    """Read tables whose rows are in any order."""
    for path in paths:
        yield from _read_file(path)


def frame_column(table: Table, *, first: int) -> NDArray[np.int64]:
    """The ``frame`` column, which counts from ``first``, counted from 0."""
    frames = table.integers('frame') - first
    outside = (frames < 0) | (frames >= MAX_FRAMES)
    if outside.any():
        raise table.error(
            int(outside.argmax()),
            'frame',
            f'is not a frame number; count from {first}, up to the limit of '
            f'{MAX_FRAMES:,} frames a video',
        )
    return frames


def write(
    path: str | Path,
    videos: Mapping[str, BoxTracks],
    *,
    overwrite: bool = False,
) -> None:
    """Write one row a box, with ``score`` if any box has one."""
    scored = any(not np.isnan(t.scores).all() for t in videos.values())
    progress = tqdm(videos.items(), 'export', unit=' videos', disable=None)
    batches = (_columns(batch, scored) for batch in _batches(progress))
    write_table(path, batches, overwrite=overwrite)


def _read_file(path: Path) -> Videos:
    table = read_table(path, required=COLUMNS, optional=['score'])
    table.require_filled('video', 'track', 'category')
    frames = frame_column(table, first=0)
    xyxy = np.empty((len(table), 4), np.float32)
    for number, corner in enumerate(CORNERS):
        xyxy[:, number] = table.numbers(corner)
    scores = table.numbers('score', blank=np.nan)
    tracks = np.array(table.text('track'), object)
    categories = np.array(table.text('category'), object)
    codes, videos = table.codes('video')
    _warn_of_lookalikes(path, 'video', videos)
    _warn_of_lookalikes(path, 'category', table.codes('category')[1])
    groups = np.split(
        codes.argsort(kind='stable'), np.bincount(codes).cumsum()
    )
    for video, rows in zip(videos, groups[:-1], strict=True):
        with located(path, f'video {video!r}', 'one row a box'):
            boxes = BoxTracks.from_rows(
                frames[rows],
                tracks[rows].tolist(),
                categories[rows].tolist(),
                xyxy[rows],
                scores[rows],
            )
        yield path, video, boxes


def _warn_of_lookalikes(path: Path, column: str, names: list[str]) -> None:
    """Names are kept as written, but two spellings are seldom meant."""
    seen: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize('NFKC', name).casefold().rstrip('.')
        if seen.setdefault(plain, name) != name:
            logging.getLogger(__name__).warning(
                '%s, column %r: %a and %a are kept apart; if they are one, '
                'spell them alike',
                path,
                column,
                seen[plain],
                name,
            )
            return


def _batches(
    videos: Iterable[tuple[str, BoxTracks]],
) -> Iterator[dict[str, BoxTracks]]:
    # Each starts with no rows, so that an empty store still gets its header.
    nothing = BoxTracks.from_rows([], [], [], [])
    batch, rows = {'': nothing}, 0
    for video, tracks in videos:
        batch[video] = tracks
        rows += len(tracks)
        if rows >= _BATCH_ROWS:
            yield batch
            batch, rows = {'': nothing}, 0
    yield batch


def _columns(videos: Mapping[str, BoxTracks], scored: bool) -> dict[str, Any]:
    records = videos.values()
    xyxy = np.concatenate([t.xyxy for t in records])
    columns = {
        'video': [v for v, t in videos.items() for _ in range(len(t))],
        'frame': np.concatenate([t.frames for t in records]),
        'track': [
            t.track_names[i] for t in records for i in t.tracks.tolist()
        ],
        'category': [
            t.category_names[i] for t in records for i in t.categories.tolist()
        ],
        **dict(zip(CORNERS, xyxy.T, strict=True)),
    }
    if scored:
        scores = np.concatenate([t.scores for t in records])
        columns['score'] = np.ma.masked_array(scores, np.isnan(scores))
    return columns
