"""MOTChallenge text: frame, id, left, top, width, height, score, and up to three further columns."""

from pathlib import Path

import numpy as np

from tracking.io.columns import ORDER, columns_of
from tracking.io.numbers import MAX_COLUMNS, Numbers, read_numbers
from tracking.io.rows import Rows
from tracking.table import BoxTable


def read_detections(path: Path, length: int) -> tuple[BoxTable, int]:
    """The boxes of a det.txt that have an area, and the number of its first frame: 1, or 0 if the file uses it."""
    numbers = read_numbers(path, fewest=6, most=MAX_COLUMNS, needed=7)
    return _rows(numbers, columns_of(numbers)).detections(length)


def _rows(numbers: Numbers, columns: dict[str, np.ndarray]) -> Rows:
    boxes, ones = np.column_stack([columns[name] for name in ORDER[2:6]]), np.ones(len(numbers.lines))
    return Rows(columns["frame"], boxes, columns.get("score", ones), columns.get("class", 0 * ones), numbers.refuse)
