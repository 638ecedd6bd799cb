"""The one reader and writer for CSV files as people save them."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from safcar_mm.files.columns import Table, guard
from safcar_mm.files.whole import whole_file

MAX_COLUMNS = 1000
MAX_TITLE_LINES = 50
# Tables of boxes shrink about tenfold, and a bomb a thousandfold.
MAX_EXPANSION = 200
_FREE_EXPANSION = 16 * 2**20
_MAX_RAGGED = 100_000
_BLOCK = 2**22
_DELIMITERS = ',;\t|'
_NEEDS_QUOTES = re.compile('[",;\t|\r\n]')


def read_table(
    path: str | Path, *, required: Sequence[str], optional: Sequence[str] = ()
) -> Table:
    """Read a UTF-8 table with a header, gzipped or not.

    The header is the first line that names every required column, in any
    case and order; it also settles the delimiter. Other columns are kept.

    Args:
        path: The file.
        required: Lower-case names of the columns that it must have.
        optional: Those of the columns that read as blank if it lacks them.
    """
    path = Path(path)
    data = read_bytes(path)
    skipped, delimiter, header = _find_header(path, data, required)
    known = (*required, *optional)
    for name in known:
        if header.count(name) > 1:
            raise ValueError(
                f'{path}, line {skipped}: the column {name!r} appears twice; '
                'rename or delete one'
            )
    return _parse(path, data, skipped, delimiter, header, known)


def read_rows(path: str | Path, columns: Sequence[str]) -> Table:
    """Read a table of numbers with no header, naming its first columns.

    Columns that the file lacks read as blank.
    """
    path = Path(path)
    data = read_bytes(path)
    match = re.search(rb'\S[^\r\n]*', data)
    first = match[0].decode().strip() if match else ''
    delimiter = next((mark for mark in ';\t,' if mark in first), ' ')
    if delimiter == ' ':
        # Spaces that pad or end a row part no cells.
        data = re.sub(rb'(?m)^ +| +(?![^ \r\n])', b'', data)
        first = ' '.join(first.split())
    count = first.count(delimiter) + 1
    header = [*columns[:count], *[''] * (count - len(columns))]
    return _parse(path, data, 0, delimiter, header, tuple(columns))


def read_bytes(path: Path) -> bytes:
    """A text file's UTF-8, less its byte-order mark; ``.gz`` is unpacked."""
    data = _gunzip(path) if _is_gzip(path) else path.read_bytes()
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b'\n', 0, error.start) + 1
        raise ValueError(
            f'{path}, line {line}: the byte {data[error.start]:#x} is not '
            'UTF-8; save the file as UTF-8 text ("CSV UTF-8" in Excel)'
        ) from None
    return data


def write_table(
    path: str | Path,
    columns: Mapping[str, Any] | Iterable[Mapping[str, Any]],
    *,
    overwrite: bool = False,
) -> None:
    """Write a table that ``read_table`` reads back exactly.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    ``None`` and masked numbers are written as blank cells.

    Args:
        path: The file; gzipped if it ends in ``.gz``.
        columns: Column name to its cells (a sequence or an array), or an
            iterable of such batches, all with the same names.
        overwrite: Whether to replace an existing file.
    """
    batches = [columns] if isinstance(columns, Mapping) else columns
    with (
        whole_file(path, overwrite=overwrite) as partial,
        pa.output_stream(
            partial, compression='gzip' if _is_gzip(partial) else None
        ) as file,
    ):
        for number, batch in enumerate(batches):
            if not number:
                file.write(_lines([_format(list(batch))]))
            cells = map(_format, batch.values())
            file.write(_lines(zip(*cells, strict=True)))


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == '.gz'


def _gunzip(path: Path) -> bytes:
    data = io.BytesIO()
    try:
        with path.open('rb') as packed, gzip.open(packed) as file:
            while data.write(file.read(_BLOCK)):
                limit = _FREE_EXPANSION + MAX_EXPANSION * packed.tell()
                if data.tell() > limit:
                    raise ValueError(
                        f'{path} unpacks to more than {MAX_EXPANSION} times '
                        'its size; if it is genuine, unpack it first'
                    )
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(
            f'{path} is not a whole gzip file ({error}); copy it again, or '
            'drop .gz from its name if it is plain text'
        ) from None
    return data.getvalue()


def _find_header(
    path: Path, data: bytes, required: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The header's line number, the delimiter and the column names."""
    text = io.StringIO(
        data[: csv.field_size_limit()].decode(errors='ignore'), None
    )
    nearest: list[str] = []
    best = (-1, 0)
    for number, line in enumerate(islice(text, MAX_TITLE_LINES + 1), 1):
        for delimiter in _DELIMITERS:
            # Python 3.10's reader cannot take a NUL.
            lines = [line.replace('\0', '?')]
            reader = csv.reader(
                lines, delimiter=delimiter, skipinitialspace=True
            )
            names = [name.strip().lower() for name in next(reader, [])]
            found = len(set(required) & set(names))
            if found == len(required):
                return number, delimiter, names
            if found > best[0] and any(names):
                nearest, best = names, (found, number)
    missing = [name for name in required if name not in nearest]
    seen = (
        f'line {best[1]} has {", ".join(nearest)[:200]!r}'
        if nearest
        else 'the file is empty'
    )
    raise ValueError(
        f'{path} has no column {" or ".join(map(repr, missing))} ({seen}); '
        f'start the table with a header that names {",".join(required)}'
    )


def _parse(
    path: Path,
    data: bytes,
    skipped: int,
    delimiter: str,
    header: list[str],
    known: tuple[str, ...],
) -> Table:
    _check_size(path, data, len(header))
    quoted = b'"' in data
    if quoted and b' "' in data:
        # Arrow honours a quote only at the very start of a cell.
        start = rb'(^|%b) *("[^"]*(?:""[^"]*)*")' % re.escape(
            delimiter.encode()
        )
        data = re.sub(start, rb'\1\2', data, flags=re.MULTILINE)
    raw, ragged = _split(path, data, skipped, delimiter, len(header))

    # A row's line is its number plus the line breaks in cells above it.
    breaks = np.zeros(raw.num_rows + len(ragged), np.int64)
    regular = np.ones(len(breaks), bool)
    regular[[row.number - skipped - 1 for row in ragged]] = False
    if quoted:
        breaks[regular] = sum(
            pc.count_substring(cells, '\n').to_numpy() for cells in raw.columns
        )
    lines = skipped + 1 + np.arange(len(breaks)) + breaks.cumsum() - breaks
    for row in ragged:
        if row.text.replace(delimiter, '').strip():
            raise _ragged_error(path, lines[row.number - skipped - 1], row)
    lines = lines[regular]
    if any(cells[-1].as_py() for cells in raw.columns):
        raise ValueError(
            f'{path}, line {lines[-1]}: a quote is opened and never closed; '
            'close it, or delete it'
        )

    trimmed = [pc.utf8_trim_whitespace(cells) for cells in raw.columns]
    keep = _data_rows(trimmed, header, known)
    # Most files lose only the blank rows at their end, which needs no copy.
    count = int(keep.sum())
    rows = pa.table(trimmed, raw.column_names)
    rows = rows[:count] if keep[:count].all() else rows.filter(keep)
    cells: dict[str, pa.ChunkedArray] = {}
    for name, column in zip(header, rows.columns, strict=True):
        if name:
            cells.setdefault(name, column)
    table = Table(path, cells, lines[keep], delimiter, known)
    if breaks.any():
        _refuse_swallowed_rows(table, known, delimiter, len(header))
    return table


def _check_size(path: Path, data: bytes, count: int) -> None:
    if count > MAX_COLUMNS:
        raise ValueError(
            f'{path} has {count:,} columns, and the limit is '
            f'{MAX_COLUMNS:,}; delete those that are not needed'
        )
    # An empty line is one byte, yet becomes a cell in every column.
    lines = max(data.count(b'\n'), data.count(b'\r'))
    if lines * count > len(data) + _FREE_EXPANSION:
        raise ValueError(
            f'{path} has {lines:,} lines, most of them empty; delete those'
        )


def _split(
    path: Path, data: bytes, skipped: int, delimiter: str, count: int
) -> tuple[pa.Table, list[Any]]:
    """Rows of ``count`` text cells, and the rows of another length."""
    names = [str(number) for number in range(count)]
    ragged = []

    def note(row: Any) -> str:
        ragged.append(row)
        return 'skip' if len(ragged) < _MAX_RAGGED else 'error'

    try:
        raw = pyarrow.csv.read_csv(
            # An unclosed quote shows by swallowing this empty last row.
            pa.BufferReader(data + b'\n\n\n'),
            pyarrow.csv.ReadOptions(
                # Rows are numbered only when read by one thread.
                use_threads=False,
                block_size=_BLOCK,
                skip_rows=skipped,
                column_names=names,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=b'"' in data,
                ignore_empty_lines=False,
                invalid_row_handler=note,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
            ),
        )
    except pa.ArrowInvalid:
        if len(ragged) >= _MAX_RAGGED:
            raise _ragged_error(path, ragged[0].number, ragged[0]) from None
        raise ValueError(
            f'{path} has a row longer than {_BLOCK // 2**20} MiB; look for a '
            'quote that is never closed'
        ) from None
    return raw, ragged


def _ragged_error(path: Path, line: int, row: Any) -> ValueError:
    return ValueError(
        f'{path}, line {line}: {row.text.strip()[:80]!r} has '
        f'{row.actual_columns} cells, not {row.expected_columns}; give each '
        'row a cell for each column, and put matching quotes round text that '
        'holds the delimiter'
    )


def _data_rows(
    columns: list[pa.ChunkedArray], header: list[str], known: tuple[str, ...]
) -> np.ndarray:
    """Which rows are neither empty nor a joined file's second header."""
    filled = reduce(pc.or_, (pc.not_equal(cells, '') for cells in columns))
    keep = filled.to_numpy().copy()
    repeats = np.flatnonzero(keep)
    for name, cells in zip(header, columns, strict=True):
        if name in known and len(repeats):
            bare = pc.utf8_ltrim(pc.ascii_lower(cells.take(repeats)), '\ufeff')
            repeats = repeats[pc.equal(bare, name).to_numpy()]
    keep[repeats] = False
    return keep


def _refuse_swallowed_rows(
    table: Table, known: tuple[str, ...], delimiter: str, count: int
) -> None:
    """Two stray quotes would turn the rows between them into one cell."""
    for column in known:
        for row, cell in enumerate(table.text(column)):
            if '\n' in cell and cell.count(delimiter) >= count - 1:
                raise table.error(
                    row, column, 'runs over several rows; close its quote'
                )


def _format(values: Any) -> list[str]:
    if isinstance(values, np.ndarray) and values.dtype.kind in 'iuf':
        return pc.cast(pa.array(values), pa.string()).fill_null('').to_pylist()
    values = list(values)
    text = {
        value: _quote(guard(value))
        for value in set(values)
        if isinstance(value, str)
    }
    return [
        '' if value is None else text[value] if value in text else str(value)
        for value in values
    ]


def _quote(text: str) -> str:
    if _NEEDS_QUOTES.search(text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _lines(rows: Iterable[Iterable[str]]) -> bytes:
    return ''.join([','.join(row) + '\n' for row in rows]).encode()
