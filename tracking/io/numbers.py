"""Tables that are all numbers."""

import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracking.io.cells import Cells, read_cells, refuse_lines

MAX_COLUMNS = 10  # without a header


class Numbers(NamedTuple):
    """(N, C) values from a file, and the (N,) line, counted from 1, that each row stood on."""

    path: Path | zipfile.Path
    values: np.ndarray
    lines: np.ndarray
    header: tuple[str, ...] = ()

    def refuse(self, faulty: np.ndarray | np.bool, cause: str) -> None:
        refuse_lines(self.path, self.lines, faulty, cause)


def read_numbers(path: Path | zipfile.Path, fewest: int, most: int, needed: int | None = None) -> Numbers:
    """Reads rows of at least `fewest` columns, and keeps the first `most`.

    Columns after the first `needed` are left out unless they are numbers in every row. Under a header all columns
    are kept, with NaN for what is no number.
    """
    cells = read_cells(path)
    if not len(cells.lines):
        return Numbers(path, np.empty((0, most)), cells.lines)
    values = np.column_stack([cells.numbers(k) for k in range(max(len(cells.columns), fewest))])
    if cells.header:
        return Numbers(path, values, cells.lines, cells.header)
    check_width(cells)
    values = values[:, :most]
    if needed and np.isnan(values[:, needed:]).any():
        values = values[:, :needed]
    cells.expect(np.isnan(values).any(axis=1), f"{values.shape[1]} numbers")
    return Numbers(path, values, cells.lines)


def check_width(cells: Cells) -> None:
    """For a table without a header."""
    for column in range(MAX_COLUMNS, len(cells.columns)):
        cells.refuse(cells.filled(column), f"more than {MAX_COLUMNS} columns (decimal commas?)")
