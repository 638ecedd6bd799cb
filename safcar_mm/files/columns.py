"""A table's columns: cells are text, and numbers are parsed on request."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

# A spreadsheet runs a cell that starts like a formula, and our reader trims
# spaces, so an apostrophe guards both. Apostrophes that would be taken for
# a guard get one more, which makes the mark reversible.
_NEEDS_GUARD = re.compile(r"^(?='*[\s=+\-@])|(?<=\s)('*)\Z")
_GUARD = re.compile(r"^'(?='*[\s=+\-@])|(?<=\s)'(?='*\Z)")
# 1.234 or 1,234: a fraction or a thousand, depending on who wrote it.
_GROUPED = r'^[-+]?[1-9]\d{0,2}[.,]\d{3}$'


def guard(text: str) -> str:
    """Mark text so that spreadsheets and ``Table`` keep it as it is."""
    return _NEEDS_GUARD.sub(r"'\1", text)


class Table:
    """The rows of a CSV file, less its empty ones.

    Column names are lower case. Cells are trimmed. An optional column that
    the file lacks reads as blank cells.

    Attributes:
        path: The file.
        columns: The names of the columns that the file has, in its order.
        lines: ``(R,)`` each row's line in the file, from 1.
    """

    def __init__(
        self,
        path: Path,
        cells: Mapping[str, pa.ChunkedArray],
        lines: NDArray[np.int64],
        delimiter: str,
        optional: tuple[str, ...] = (),
    ) -> None:
        self.path = path
        self.columns = tuple(cells)
        self.lines = lines
        self._cells = cells
        self._optional = optional
        self._usual_mark = ',' if delimiter == ';' else '.'

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column in self._cells

    def text(self, column: str) -> list[str]:
        """A column's cells; ``''`` where blank."""
        codes, names = self.codes(column)
        return np.array(names, object)[codes].tolist()

    def codes(self, column: str) -> tuple[NDArray[np.int32], list[str]]:
        """Each row's index into the column's distinct cells, and those.

        They come in order of first appearance.
        """
        cells = self._column(column)
        distinct = pc.unique(cells)
        codes = pc.index_in(cells, value_set=distinct).to_numpy()
        names = [
            _GUARD.sub('', name) if "'" in name else name
            for name in distinct.to_pylist()
        ]
        return codes.astype(np.int32), names

    def require_filled(self, *columns: str) -> None:
        """Refuse blank cells in these columns."""
        for column in columns:
            blank = pc.equal(self._column(column), '')
            self.refuse(blank, column, 'is blank; fill it or delete the row')

    def numbers(
        self, column: str, *, blank: float | None = None
    ) -> NDArray[np.float64]:
        """A column as floats; ``nan`` and ``inf`` count as numbers.

        Args:
            column: Its name.
            blank: The value of blank cells, which are refused without it.
        """
        if blank is None:
            self.require_filled(column)
        cells = self._with_decimal_points(column)
        if blank is not None:
            cells = pc.if_else(pc.equal(cells, ''), str(blank), cells)
        try:
            return pc.cast(cells, pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            raise self.error(
                _first_unparsed(cells),
                column,
                'is not a number; write it like 1234.5',
            ) from None

    def integers(
        self, column: str, *, blank: int | None = None
    ) -> NDArray[np.int64]:
        """A column as whole numbers; ``12.0`` counts as one."""
        cells = self._column(column)
        if _any_holds(cells, '.') or _any_holds(cells, ','):
            self.refuse(
                pc.match_substring_regex(cells, _GROUPED),
                column,
                'is ambiguous; write whole numbers with digits alone',
            )
        values = self.numbers(column, blank=blank)
        whole = (values == np.floor(values)) & (np.abs(values) < 2**53)
        self.refuse(
            ~whole,
            column,
            'is not a whole number of at most 15 digits; write it like 12',
        )
        return values.astype(np.int64)

    def refuse(self, bad: ArrayLike, column: str, problem: str) -> None:
        """Raise the `error` of the first row that is ``bad``, if any is."""
        if len(rows := np.flatnonzero(bad)):
            raise self.error(rows[0], column, problem)

    def error(self, row: int, column: str, problem: str) -> ValueError:
        """An error that names the file, line, column and value.

        ``problem`` continues a sentence whose subject is the value.
        """
        value = self._column(column)[int(row)].as_py()
        return ValueError(
            f'{self.path}, line {self.lines[row]}, column {column!r}: '
            f'{value[:80]!r} {problem}'
        )

    def _column(self, column: str) -> pa.ChunkedArray:
        if column in self._cells:
            return self._cells[column]
        if column in self._optional:
            return pa.chunked_array([pa.repeat('', len(self))])
        raise ValueError(
            f'{self.path} has no column {column!r}; add it, or choose one of '
            f'{", ".join(self.columns)}'
        )

    def _with_decimal_points(self, column: str) -> pa.ChunkedArray:
        cells = self._column(column)
        marks = [mark for mark in '.,' if _any_holds(cells, mark)]
        if len(marks) == 2:
            self.refuse(
                pc.match_substring(cells, ','),
                column,
                'has a comma, and the column also has points; use one '
                'decimal mark and no thousands separator',
            )
        if marks and not _proves_decimal(cells, marks[0]):
            self._check_decimal_mark(column, marks[0])
        return pc.replace_substring(cells, ',', '.') if ',' in marks else cells

    def _check_decimal_mark(self, column: str, mark: str) -> None:
        """Settle 1,234 by the other columns, or else by the delimiter."""
        proven = [
            other
            for other in '.,'
            if any(_proves_decimal(c, other) for c in self._cells.values())
        ]
        if mark not in (proven or [self._usual_mark]):
            self.refuse(
                pc.match_substring_regex(self._column(column), _GROUPED),
                column,
                'could be a fraction or thousands; use '
                f'{"." if mark == "," else ","!r} for decimals in this file, '
                'and no thousands separator',
            )


def _proves_decimal(cells: pa.ChunkedArray, mark: str) -> bool:
    """Whether a cell has ``mark`` where no thousands separator can be."""
    fraction = (
        rf'^[-+]?((0?|\d{{4,}})[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}}))$'
    )
    # The first rows nearly always settle it.
    return any(
        pc.any(pc.match_substring_regex(part, fraction)).as_py()
        for part in (cells[:100], cells)
    )


def _any_holds(cells: pa.ChunkedArray, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, mark)).as_py())


def _first_unparsed(cells: pa.ChunkedArray) -> int:
    """Bisect for the cell that Arrow refused, as its error gives no row."""
    low, high = 0, len(cells)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            pc.cast(cells[low:middle], pa.float64())
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low
