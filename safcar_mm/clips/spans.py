"""The columns of a clip table that say when a clip starts and ends."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from safcar_mm.clips.clip_list import UNSET
from safcar_mm.files.tables import Table
from safcar_mm.tracks.record import MAX_FRAMES

# A header joins a side and a unit, in either order: `stop_frame`, `Start (s)`,
# `timeEnd`. The first two spellings of a side also stand alone, for frames.
_SIDES = (
    ('start', 'begin', 'first', 'from', 'starting'),
    ('end', 'stop', 'last', 'to', 'ending', 'finish'),
)
_UNITS = {
    'frames': ('frame', 'frames'),
    'seconds': ('time', 'timestamp', 'seconds', 'secs', 'sec', 's', 't'),
    'milliseconds': ('ms', 'msec', 'time ms'),
}
_SPELLINGS = {
    gap.join(words): (side, unit)
    for side, sides in enumerate(_SIDES)
    for unit, units in _UNITS.items()
    for word in sides
    for name in units
    for words in ((word, name), (name, word))
    # `stops` and `send` are words of their own.
    for gap in ((' ', '') if len(name) > 1 else (' ',))
} | {
    f'{word}{suffix}': (side, unit)
    for side, sides in enumerate(_SIDES)
    for word in sides[:2]
    for suffix, unit in (
        ('', 'frames'),
        *((f' time {name}', 'seconds') for name in _UNITS['seconds'][2:]),
    )
}
_TIME = re.compile(r'(?:(?:(\d+):)?(\d+):(?=[0-5]?\d\b))?(\d+(?:[.,]\d+)?)')
# Three decimals may be thousands, which the table's reader settles.
_NO_FRAME = re.compile(r':|[.,](?!\d{3}$)\d*[1-9]|^0[.,]\d*[1-9]')

Pair = list[str | None]


class Spans(NamedTuple):
    """What a table says of its clips' spans.

    Attributes:
        frames: ``(R, 2)``, or ``UNSET``.
        times: ``(R, 2)`` seconds, or NaN; only for rows without frames.
        columns: The columns that were read.
    """

    frames: NDArray[np.int32]
    times: NDArray[np.float64]
    columns: list[str]


def read_spans(table: Table) -> Spans:
    """Read frames or times. Where a row has both, its frames count."""
    frame_columns, time_columns = _find_columns(table)
    for column in filter(None, frame_columns):
        _refuse_times(table, column)
    frames = number_pairs(table, frame_columns, 0, MAX_FRAMES)
    if 'last' in (frame_columns[1] or ''):
        frames[frames[:, 1] != UNSET, 1] += 1
    starts, ends = frames.T
    starts[(starts == UNSET) & (ends != UNSET)] = 0
    if end := frame_columns[1]:
        cure = 'end is one past the last frame'
        empty = (ends != UNSET) & (ends <= starts)
        table.refuse(empty, end, f'is not after start; {cure}')
    times = np.full(frames.shape, np.nan)
    framed = starts != UNSET
    if framed.all():
        time_columns = []
    for side, name in enumerate(time_columns):
        if name:
            times[~framed, side] = _seconds(table, name)[~framed]
    if time_columns and (end := time_columns[1]):
        times[np.isnan(times[:, 0]) & (times[:, 1] >= 0), 0] = 0
        empty = times[:, 1] <= times[:, 0]
        table.refuse(empty, end, 'is not after start; give a later time')
    return Spans(frames, times, [*filter(None, frame_columns + time_columns)])


def number_pairs(
    table: Table, columns: Pair, lowest: int, highest: int
) -> NDArray[np.int32]:
    """Two columns of whole numbers; ``UNSET`` where blank or absent."""
    pairs = np.full((len(table), 2), UNSET, np.int32)
    # No cell that is refused below may be taken for a blank one.
    blank = -(2**52)
    for place, column in enumerate(columns):
        if column and column in table:
            values = table.integers(column, blank=blank)
            given = values != blank
            bad = given & ((values < lowest) | (values > highest))
            problem = f'must be from {lowest} to {highest:,}, or blank'
            table.refuse(bad, column, problem)
            pairs[given, place] = values[given]
    return pairs


def _meaning(column: str) -> tuple[int, str] | None:
    return _SPELLINGS.get(' '.join(re.findall(r'[^\W_]+', column)))


def _find_columns(table: Table) -> tuple[Pair, Pair]:
    """The start and end columns of frames, then those of times."""
    pairs: tuple[Pair, Pair] = [None, None], [None, None]
    own = ('start', 'end', 'start_time', 'end_time')
    for column in sorted(table.columns, key=lambda name: name not in own):
        if meaning := _meaning(column):
            side, unit = meaning
            pair = pairs[unit != 'frames']
            if pair[side] and pair[side] not in own:
                raise ValueError(
                    f'{table.path}: the columns {pair[side]!r} and '
                    f'{column!r} mean the same; rename or delete one'
                )
            pair[side] = pair[side] or column
    start, end = (a or b for a, b in zip(*pairs, strict=True))
    if start and end and not any(map(all, pairs)):
        raise ValueError(
            f'{table.path}: of {start!r} and {end!r}, one is in frames and '
            'one is a time; name them start,end or start_time,end_time'
        )
    lengths = [c for c in table.columns if re.match('duration|length', c)]
    if start and not end and lengths:
        raise ValueError(
            f'{table.path} has {start!r} and {lengths[0]!r}, but no end; add '
            'their sum as the column end, or end_time for times'
        )
    return pairs


def _refuse_times(table: Table, column: str) -> None:
    codes, cells = table.codes(column)
    table.refuse(
        np.array([bool(_NO_FRAME.search(cell)) for cell in cells], bool)[
            codes
        ],
        column,
        'is not a whole number, so it is no frame; for seconds or h:mm:ss, '
        'name the columns start_time,end_time',
    )


def _seconds(table: Table, column: str) -> NDArray[np.float64]:
    codes, cells = table.codes(column)
    if any(':' in cell for cell in cells):
        values = np.array([_parse_time(cell) for cell in cells])[codes]
    else:
        values = table.numbers(column, blank=np.nan)
        if _meaning(column) in ((0, 'milliseconds'), (1, 'milliseconds')):
            values = values / 1000
    given = np.array(list(map(bool, cells)), bool)[codes]
    table.refuse(
        given & ~((values >= 0) & (values < MAX_FRAMES)),
        column,
        "is no time from the video's start; write seconds, like 75.5, or "
        '[h:]mm:ss[.f], like 1:15.5',
    )
    return values.round(6)


def _parse_time(cell: str) -> float:
    if not (match := _TIME.fullmatch(cell)):
        return np.nan
    hours, minutes, seconds = match.groups('0')
    whole = 3600 * float(hours) + 60 * float(minutes)
    return whole + float(seconds.replace(',', '.'))
