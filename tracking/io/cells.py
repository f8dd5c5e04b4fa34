"""Delimited text, as programs, spreadsheets and people save it. pandas parses any rows but plain numbers."""

import contextlib
import io
import itertools
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tracking.errors import InputError
from tracking.io.header import FEWEST_NAMES, cells_of, header_among, separator_of

BLANK = " \t,;|\"'"
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf", re.IGNORECASE)
DECIMAL_COMMA = re.compile(r"(?<![^\s;|\"])([-+]?\d*),(?=\d+([eE][-+]?\d+)?(?![^\s;|\"]))")
DECIMAL_POINT = re.compile(r"(?<![^\s;|\"])[-+]?\d*\.[\d.,]+(?![^\s;|\"])")
BOX_NUMBERS = 4
MAX_WIDTH = 200
MAX_TITLE_LINES = 20
MAX_LINE_LENGTH = 1000
OPENING = 4096  # characters


class Cells(NamedTuple):
    """A table of N rows, and the (N,) line, counted from 1, that each stood on."""

    path: Path | zipfile.Path
    header: tuple[str, ...]  # empty if there is none
    lines: np.ndarray
    rows: list[str]  # empty for plain numbers, whose text would take far more memory than they do
    separator: str | None  # None for spaces
    columns: list[Any]  # a pandas Series each, or an array for plain numbers

    def numbers(self, column: int) -> np.ndarray:
        """(N,) with NaN for a cell that is no number, or is not there."""
        if column >= len(self.columns) or self.columns[column].dtype == bool:
            return np.full(len(self.lines), np.nan)
        if isinstance(cells := self.columns[column], np.ndarray):
            return cells
        import pandas as pd

        cells = cells if cells.dtype.kind in "iuf" else cells.astype(str).str.strip(" '")
        return pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)

    def texts(self, column: int) -> np.ndarray:
        """(N,) strings as they are written, with any leading zeros."""
        if column >= len(self.columns):
            return np.full(len(self.lines), "", object)
        worded = self._with_rows()
        cells = _parse(worded.rows, self.separator, dtype=str)[worded.columns[column].name]
        return cells.fillna("").str.strip(" '").to_numpy(object)

    def filled(self, column: int) -> np.ndarray:
        """(N,) bool: the cell has anything in it."""
        if column >= len(self.columns) or not self.rows:
            return np.full(len(self.lines), column < len(self.columns))
        return self.columns[column].notna().to_numpy()

    def is_text(self, column: int) -> bool:
        """Whether most of the column's filled cells are not numbers."""
        return bool(2 * (~np.isnan(self.numbers(column))).sum() < self.filled(column).sum())

    def refuse(self, faulty: np.ndarray | np.bool, cause: str) -> None:
        refuse_lines(self.path, self.lines, faulty, cause)

    def expect(self, faulty: np.ndarray, wanted: str) -> None:
        """Like `refuse`, and quotes the row."""
        if faulty.any():
            self.refuse(faulty, f"expected {wanted}, found {self._with_rows().rows[faulty.argmax()][:80]!r}")

    def _with_rows(self) -> "Cells":
        return self if self.rows else _cells_in(self.path, read_text(self.path).split("\n"))


def refuse_lines(path: Path | zipfile.Path, lines: np.ndarray, faulty: np.ndarray | np.bool, cause: str) -> None:
    """Raises an error that names the first of the (N,) lines where the mask `faulty` holds, if there is one."""
    if faulty.any():
        raise InputError(f"{path}, line {lines[faulty].min()}: {cause}")


def read_text(path: Path | zipfile.Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def read_cells(path: Path | zipfile.Path) -> Cells:
    """Blank rows, comments and titles are skipped."""
    if path.is_file():  # a pipe cannot be read twice
        with path.open(encoding="utf-8-sig") as file:
            if cells := _plain_numbers(path, file):
                return cells
    return _cells_in(path, read_text(path).split("\n"))


def opening_cells(path: Path) -> Cells:
    """Those of the file's first few thousand characters, which show what its columns are."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = file.readlines(OPENING)
    return _plain_numbers(path, iter(lines)) or _cells_in(path, "".join(lines).split("\n"))


def _plain_numbers(path: Path | zipfile.Path, lines: Iterator[str]) -> Cells | None:
    """None unless every line is a like number of finite values between commas, as programs write them."""
    with contextlib.suppress(ValueError):
        top = next(lines, "")
        if FEWEST_NAMES <= top.count(",") + 1 <= MAX_WIDTH and not _is_numbered_header(top[:MAX_LINE_LENGTH]):
            counter = itertools.count()
            counted = (line for line, _ in zip(itertools.chain([top], lines), counter, strict=False))
            values = np.loadtxt(counted, delimiter=",", comments=None, ndmin=2)
            if len(values) == next(counter) and np.isfinite(values).all():
                return Cells(path, (), np.arange(len(values)) + 1, [], ",", list(values.T))
    return None


def _cells_in(path: Path | zipfile.Path, lines: list[str]) -> Cells:
    filled = [k for k, line in enumerate(lines) if line.strip(BLANK) and not line.startswith("#")]
    first = next((n for n, k in enumerate(filled[:MAX_TITLE_LINES]) if is_data(lines[k])), None)
    if first is None:
        if len(filled) > 1 or (filled and not header_among([lines[filled[0]][:MAX_LINE_LENGTH]], 0, None)):
            raise InputError(f"{path}, line {filled[0] + 1}: expected a row of numbers")
        return Cells(path, (), np.empty(0, np.int64), [], None, [])
    top = lines[filled[first]][:MAX_LINE_LENGTH]
    titles = [line[:MAX_LINE_LENGTH] for line in lines[: filled[first]] if line.strip(BLANK)][-MAX_TITLE_LINES:]
    numbered = _is_numbered_header(top)
    filled = filled[first + numbered :]
    cells = Cells(path, (), np.array(filled, np.int64) + 1, [lines[k] for k in filled], separator_of(top), [])
    cells = _with_columns(_with_decimal_points(cells))
    if numbered:
        has_index = not cells_of(top)[0]
        return cells._replace(columns=cells.columns[has_index:])
    return cells._replace(header=header_among(titles, len(cells.columns), cells.separator))


def is_data(line: str) -> bool:
    """A row of data, even a damaged one, is mostly numbers or has a box's worth. A title or a header does not."""
    line = line[:MAX_LINE_LENGTH]
    words = re.split(r"""[\s,;|"']+""", line.strip(BLANK))
    numbers = sum(bool(NUMBER.fullmatch(word)) for word in words)
    mostly_numbers = numbers > 1 and numbers > 2 * (len(words) - numbers)
    return mostly_numbers or sum(bool(NUMBER.fullmatch(cell)) for cell in cells_of(line)) >= BOX_NUMBERS


def _is_numbered_header(line: str) -> bool:
    """pandas calls nameless columns 0, 1, 2 and so on, and leaves the name of its index empty."""
    names = [name for name in cells_of(line) if name]
    return len(names) >= FEWEST_NAMES and names == [str(k) for k in range(len(names))]


def _with_decimal_points(cells: Cells) -> Cells:
    """Where the comma does not separate, it is a decimal point. A point would then mark thousands, or be a slip."""
    if cells.separator == "," or not any("," in row and DECIMAL_COMMA.search(row) for row in cells.rows):
        return cells
    pointed = np.array([bool(DECIMAL_POINT.search(row)) for row in cells.rows])
    cells.refuse(pointed, "there is a point in a file with decimal commas")
    return cells._replace(rows=[DECIMAL_COMMA.sub(r"\1.", row) for row in cells.rows])


def _with_columns(cells: Cells) -> Cells:
    """Up to the last that has anything in it."""
    if not cells.rows:
        return cells
    cells.expect(np.array(["\0" in row for row in cells.rows]), "text")
    cells.expect(np.array([row.count('"') % 2 for row in cells.rows], bool), "quotes in pairs")
    cells.refuse(_widths(cells.rows, cells.separator) > MAX_WIDTH, f"there are more than {MAX_WIDTH} columns")
    try:
        table = _parse(cells.rows, cells.separator)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{cells.path} is not a table: {' '.join(str(error).split())}") from None
    if len(table) != len(cells.rows):
        raise InputError(f"{cells.path} is not a table: a quote runs over the end of a line")
    width = max((k + 1 for k in table if table[k].notna().any()), default=0)
    return cells._replace(columns=[table[k] for k in range(width)])


def _widths(rows: list[str], separator: str | None) -> np.ndarray:
    """(N,) the most cells that each row can have."""
    return np.array([row.count(separator) + 1 if separator else len(row.split()) for row in rows])


def _parse(rows: list[str], separator: str | None, dtype: type | None = None) -> Any:
    import pandas as pd

    return pd.read_csv(
        io.BytesIO("\n".join(rows).encode()),
        sep=separator or r"\s+",
        names=range(_widths(rows, separator).max()),
        dtype=dtype,
        skipinitialspace=True,
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )
