"""Our own table: ``video,frame,track,category,x1,y1,x2,y2``.

A score, and the video's frame size, length and rate, may follow.
"""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from safcar_mm.files.tables import Table, read_table, write_table
from safcar_mm.tracks.formats.common import Videos, located, report_left_out
from safcar_mm.tracks.record import MAX_FRAMES, BoxTracks

CORNERS = ('x1', 'y1', 'x2', 'y2')
COLUMNS = ('video', 'frame', 'track', 'category', *CORNERS)
_BATCH_ROWS = 20_000
# The columns that describe a whole video, less their spaces and punctuation.
_OF = '(frame|image|img|im|video|vid)'
_SPELLINGS = {
    'width': re.compile(f'{_OF}(width|w)|width'),
    'height': re.compile(f'{_OF}(height|h)|height'),
    'num_frames': re.compile('(num|n|total|video)frames|framecount'),
    'fps': re.compile('(video)?(fps|framerate)'),
}


def read(paths: list[Path]) -> Videos:
    """Read tables whose rows are in any order."""
    left_out: Counter[str] = Counter()
    for path in paths:
        yield from _read_file(path, left_out)
    report_left_out(paths, left_out)


def frame_column(table: Table, *, first: int) -> NDArray[np.int64]:
    """The ``frame`` column, which counts from ``first``, counted from 0."""
    frames = table.integers('frame') - first
    table.refuse(
        (frames < 0) | (frames >= MAX_FRAMES),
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
    """Write one row a box, with each optional column that has a value."""
    optional: set[str] = set()
    for tracks in videos.values():
        optional.update(name for name in _SPELLINGS if getattr(tracks, name))
        if not np.isnan(tracks.scores).all():
            optional.add('score')
    progress = tqdm(videos.items(), 'export', unit=' videos', disable=None)
    batches = (_columns(batch, optional) for batch in _batches(progress))
    write_table(path, batches, overwrite=overwrite)


def _read_file(path: Path, left_out: Counter[str]) -> Videos:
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
    columns = _video_columns(table, xyxy)
    facts = {
        name: _value_by_video(table, column, codes, whole=name != 'fps')
        for name, column in columns.items()
    }
    for column in table.columns:
        if column not in (*COLUMNS, 'score', *columns.values()):
            left_out[f'cells of the column {column!r}'] += len(table)
    groups = np.split(
        codes.argsort(kind='stable'), np.bincount(codes).cumsum()
    )
    for number, video in enumerate(videos):
        rows = groups[number]
        with located(path, f'video {video!r}', 'one row a box'):
            boxes = BoxTracks.from_rows(
                frames[rows],
                tracks[rows].tolist(),
                categories[rows].tolist(),
                xyxy[rows],
                scores[rows],
                **{name: values[number] for name, values in facts.items()},
            )
        yield path, video, boxes


def _video_columns(table: Table, xyxy: NDArray) -> dict[str, str]:
    """The column, as the file spells it, of each fact that it has."""
    found: dict[str, str] = {}
    # A full name, such as frame_width, overrules a bare one.
    for column in sorted(table.columns, key=len):
        plain = re.sub(r'[\W_]|\(px\)', '', column)
        for name, spelling in _SPELLINGS.items():
            if spelling.fullmatch(plain):
                found[name] = column
    for axis, name in enumerate(('width', 'height')):
        if found.get(name) == name and xyxy[:, axis].any():
            # Many tables give each box's own size these names.
            with np.errstate(invalid='ignore'):
                extents = xyxy[:, axis + 2] - xyxy[:, axis]
                gaps = abs(table.numbers(name, blank=np.nan) - extents)
            if np.count_nonzero(gaps <= 1) > len(table) * 0.9:
                del found[name]
    return found


def _value_by_video(
    table: Table, column: str, videos: NDArray[np.int32], *, whole: bool
) -> list[Any]:
    """Each video's one value in a column; ``None`` if blank or 0."""
    read = table.integers if whole else table.numbers
    values = read(column, blank=0)
    filled = np.flatnonzero(values)
    filled = filled[np.unique(videos[filled], return_index=True)[1]]
    firsts = np.zeros(videos.max(initial=-1) + 1, values.dtype)
    firsts[videos[filled]] = values[filled]
    differs = (values != 0) & (values != firsts[videos])
    if differs.any():
        row = int(differs.argmax())
        raise table.error(
            row,
            column,
            f'differs from {firsts[videos[row]]:g} above; give a video one '
            'value, or rename the column if it describes the box',
        )
    return [value or None for value in firsts.tolist()]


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


def _columns(
    videos: Mapping[str, BoxTracks], optional: set[str]
) -> dict[str, Any]:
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
    if 'score' in optional:
        scores = np.concatenate([t.scores for t in records])
        columns['score'] = np.ma.masked_array(scores, np.isnan(scores))
    for name in _SPELLINGS:
        if name in optional:
            values = [getattr(t, name) or 0 for t in records]
            cells = np.repeat(values, [len(t) for t in records])
            columns[name] = np.ma.masked_equal(cells, 0)
    return columns
