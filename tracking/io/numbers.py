"""Tables of numbers in text, as programs, spreadsheets and people save them."""

import contextlib
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracking.errors import InputError

BLANK = " \t,;|\"'"
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf", re.IGNORECASE)
MAX_COLUMNS = 10
MAX_TITLE_LINES = 20
MAX_LINE_LENGTH = 1000


class Numbers(NamedTuple):
    """(N, C) values from a file, and the (N,) line, counted from 1, that each row stood on."""

    path: Path | zipfile.Path
    values: np.ndarray
    lines: np.ndarray
    titles: tuple[str, ...] = ()  # the lines above the first row

    def refuse(self, faulty: np.ndarray | np.bool, cause: str) -> None:
        """Raises an error that names the first row where the (N,) mask `faulty` holds, if there is one."""
        if faulty.any():
            raise InputError(f"{self.path}, line {self.lines[faulty].min()}: {cause}")


def read_text(path: Path | zipfile.Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def read_numbers(path: Path | zipfile.Path, fewest: int, most: int, needed: int | None = None) -> Numbers:
    """Reads rows of at least `fewest` columns, and keeps the first `most`. Blank rows and titles are skipped.

    Columns after the first `needed` are left out unless they are numbers in every row.
    """
    lines = read_text(path).split("\n")
    filled = [k for k, line in enumerate(lines) if line.strip(BLANK) and not line.startswith("#")]
    first = next((n for n, k in enumerate(filled[:MAX_TITLE_LINES]) if _is_data(lines[k])), None)
    if first is None:
        if len(filled) > 1 or (filled and not re.match(r"\W*frame", lines[filled[0]], re.IGNORECASE)):
            raise InputError(f"{path}, line {filled[0] + 1}: expected a row of at least {fewest} numbers")
        return Numbers(path, np.empty((0, most)), np.empty(0, np.int64))
    filled = filled[first:]
    titles = tuple(line for line in lines[: filled[0]] if line.strip(BLANK))[-MAX_TITLE_LINES:]
    separator = next((mark for mark in ";|\t," if mark in lines[filled[0]].strip()), None)
    # Where the comma does not separate, it is a decimal point. A point would then mark thousands, or be a slip.
    if separator not in (",", None) and any("," in lines[k] for k in filled):
        for k in (k for k in filled if "." in lines[k]):
            raise InputError(f"{path}, line {k + 1}: there is a point in a file with decimal commas")
    rows = [lines[k] if separator == "," else lines[k].replace(",", ".") for k in filled]
    widths = {k: len(rows[k].rstrip(BLANK).split(separator)) for k in (0, -1, int(np.argmax(list(map(len, rows)))))}
    if crowded := [k for k in widths if widths[k] > MAX_COLUMNS]:
        raise InputError(f"{path}, line {filled[crowded[0]] + 1}: more than {MAX_COLUMNS} columns (decimal commas?)")
    width = min(max(*widths.values(), fewest), most)

    def parse(some: list[str], width: int) -> np.ndarray:
        if any(row.count('"') % 2 for row in some):
            raise ValueError("an open quote would swallow the next rows")
        return np.loadtxt(some, delimiter=separator, quotechar='"', comments=None, usecols=range(width), ndmin=2)

    if needed and width > needed:
        with contextlib.suppress(ValueError):
            return Numbers(path, parse(rows, width), np.array(filled) + 1, titles)
        width = needed
    try:
        return Numbers(path, parse(rows, width), np.array(filled) + 1, titles)
    except ValueError:
        for k, row in zip(filled, rows, strict=True):
            try:
                parse([row], width)
            except ValueError:
                raise InputError(f"{path}, line {k + 1}: expected {width} numbers, found {lines[k][:80]!r}") from None
        raise


def _is_data(line: str) -> bool:
    """A row of data, even a damaged one, is mostly numbers. A title or a header is not."""
    words = re.split(r"""[\s,;|"']+""", line[:MAX_LINE_LENGTH].strip(BLANK))
    numbers = sum(bool(NUMBER.fullmatch(word)) for word in words)
    return numbers > 1 and numbers > 2 * (len(words) - numbers)
