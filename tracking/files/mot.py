"""MOTChallenge text: frame, id, left, top, width, height, score, and up to three further columns."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tracking.errors import InputError
from tracking.files.atomic import replacing
from tracking.files.numbers import MAX_COLUMNS, Numbers, read_numbers
from tracking.files.rows import Rows
from tracking.table import BoxTable

PEDESTRIAN = 1
GROUND_TRUTH_CLASSES = np.arange(1, 14)
MAX_IDENTITY = 2**53
ORDER = ("frame", "id", "left", "top", "width", "height", "score")
# What people call the columns, in lower case and without punctuation.
HEADER_NAMES = {
    "frame": "frames?(id|no|num|number|idx|index)?",
    "id": "(track|tracker|object|obj)?id",
    "left": "(bb|bbox)?(left|x|x1|xmin)",
    "top": "(bb|bbox)?(top|y|y1|ymin)",
    "width": "(bb|bbox)?(w|width)",
    "height": "(bb|bbox)?(h|height)",
    "right": "(bb|bbox)?(right|x2|xmax)",
    "bottom": "(bb|bbox)?(bottom|y2|ymax)",
    "cx": "cx|xc|xcent(er|re)|cent(er|re)x",
    "cy": "cy|yc|ycent(er|re)|cent(er|re)y",
    "score": "conf|confidence|score",
    "class": "(class|cls|category|label)(id)?",
}
ROWS_PER_WRITE = 50_000


def read_detections(path: Path, length: int, classes: tuple[int, ...] | None = None) -> tuple[BoxTable, int]:
    """The boxes of a det.txt that have an area, and the number of its first frame: 1, or 0 if the file uses it."""
    numbers = read_numbers(path, fewest=6, most=MAX_COLUMNS, needed=7)
    columns = _columns(numbers)
    if classes and "class" not in columns and len(numbers.lines):
        raise InputError(f"{path} has no classes to choose from: they belong in column 8")
    return _rows(numbers, columns).detections(length, classes)


def read_tracks(path: Path, first_frame: int, length: int) -> BoxTable:
    """A tracker's result file."""
    numbers = read_numbers(path, fewest=6, most=MAX_COLUMNS, needed=7)
    columns = _columns(numbers)
    return _rows(numbers, columns).table(first_frame, length, _identities(numbers, columns))


def read_ground_truth(path: Path, length: int) -> tuple[BoxTable, int]:
    """A gt.txt and the number of its first frame. A box that does not count has a score of 0.

    Only the forms with eight or nine columns have classes: MOT15's ten have a world position there.
    """
    numbers = read_numbers(path, fewest=6, most=MAX_COLUMNS)
    columns, classes = _columns(numbers), np.full(len(numbers.lines), PEDESTRIAN)
    if numbers.values.shape[1] in (8, 9) and (numbers.values[:, 7] != -1).any():
        classes = columns.get("class", numbers.values[:, 7])
        numbers.refuse(~np.isin(classes, GROUND_TRUTH_CLASSES), "column 8 is not a MOTChallenge class (1 to 13)")
    rows = _rows(numbers, columns)._replace(classes=classes)
    return rows.table(rows.first_frame, length, _identities(numbers, columns)), rows.first_frame


def read_positions(path: Path) -> np.ndarray:
    """(N, 2) metres from columns 8 and 9, indexed by the `sources` of the file's table. NaN where a row has none."""
    values = read_numbers(path, fewest=6, most=MAX_COLUMNS).values
    if len(values) and (values.shape[1] < 10 or (values[:, 7:] == -1).all()):
        raise InputError(f"{path} has no world positions in columns 8 to 10, which `stpp track --world` writes")
    return np.where((values[:, 7:] == -1).all(axis=1, keepdims=True), np.nan, values[:, 7:9])


def _columns(numbers: Numbers) -> dict[str, np.ndarray]:
    """By the header if it names the frame and the box, and otherwise by their places."""
    values, header = numbers.values, numbers.header.strip().lower()
    words = [re.sub(r"[^a-z0-9]", "", word) for word in re.split(r"[,;|\t]" if re.search(r"[,;|\t]", header) else r"\s+", header)]
    named: dict[str, int] = {}
    for column, word in enumerate(words[: values.shape[1]] if len(words) >= 6 else ()):
        if name := next((name for name, pattern in HEADER_NAMES.items() if re.fullmatch(pattern, word)), None):
            named.setdefault(name, column)  # MOT's own header has a second x and y, of the world
    columns = {name: values[:, column] for name, column in named.items()}
    for start, size, stop, centre in (("left", "width", "right", "cx"), ("top", "height", "bottom", "cy")):
        if {start, stop} <= columns.keys():
            columns[size] = columns[stop] - columns[start]
        elif {centre, size} <= columns.keys():
            columns[start] = columns[centre] - columns[size] / 2
    if not {"frame", *ORDER[2:6]} <= columns.keys() or named.get("left", 0) >= 7 > named.get("width", 7):
        if misplaced := [name for name, column in named.items() if column < 7 and ORDER[column] != name]:
            raise InputError(f"{numbers.path}: the header has {words[named[misplaced[0]]]!r} in column {named[misplaced[0]] + 1}, but does not name all of {', '.join(ORDER)}")
        columns = dict(zip(ORDER, values.T, strict=False))
    elif values.shape[1] > 6 and 6 not in named.values() and named.get("height") == 5:
        columns.setdefault("score", values[:, 6])
    # Column 8 holds classes unless it is filler, or the first of a world position.
    if values.shape[1] > 7 and 7 not in (named.get(name) for name in columns) and (values.shape[1] < 10 or (values[:, 9] == -1).all()):
        eighth = values[:, 7]
        if np.isfinite(eighth).all() and (eighth >= 0).all() and (eighth % 1 == 0).all():
            columns.setdefault("class", eighth)
    return columns


def _rows(numbers: Numbers, columns: dict[str, np.ndarray]) -> Rows:
    boxes, ones = np.column_stack([columns[name] for name in ORDER[2:6]]), np.ones(len(numbers.lines))
    return Rows(columns["frame"], boxes, columns.get("score", ones), columns.get("class", 0 * ones), numbers.refuse)


def _identities(numbers: Numbers, columns: dict[str, np.ndarray]) -> np.ndarray:
    if "id" not in columns:
        raise InputError(f"{numbers.path}: the header has no column called id")
    frames, ids = columns["frame"], columns["id"]
    numbers.refuse(~np.isfinite(frames + ids), "a value is not finite")
    numbers.refuse((ids < 0) | (ids > MAX_IDENTITY) | (ids % 1 != 0), "the identity is not a whole number from 0")
    order = np.lexsort((ids, frames))
    repeated = np.zeros(len(ids), bool)
    repeated[order[1:]] = (np.diff(frames[order]) == 0) & (np.diff(ids[order]) == 0)
    numbers.refuse(repeated, "the identity appears twice in this frame")
    return ids


def write_boxes(path: Path, table: BoxTable, first_frame: int = 1, positions: np.ndarray | None = None) -> None:
    """Writes tracks or detections in the ten-column form. A box whose (N, 2) position is NaN gets -1, -1, -1."""
    columns, form = [table.frames + first_frame, table.ids, *_sides(table), table.scores], "%d,%d,%.2f,%.2f,%.2f,%.2f,%.4f"
    if positions is None:
        _write_rows(path, "", f"{form},-1,-1,-1", columns)
    else:
        world = np.nan_to_num(np.column_stack([positions, 0 * positions[:, 0]]), nan=-1).round(4) + 0.0
        _write_rows(path, "", f"{form},%.10g,%.10g,%d", [*columns, *world.T])


def write_csv(path: Path, table: BoxTable, first_frame: int, fps: float, positions: np.ndarray | None = None) -> None:
    """Tracks for a spreadsheet. A box is interpolated if it stands for no detection."""
    header = "frame,seconds,id,class,left,top,width,height,score,interpolated"
    form = "%d,%.4f,%d,%d,%.2f,%.2f,%.2f,%.2f,%.4f,%d"
    columns = [table.frames + first_frame, table.frames / fps, table.ids, table.classes, *_sides(table), table.scores, table.sources < 0]
    if positions is not None:
        header, form, columns = f"{header},world_x,world_y", f"{form},%.4f,%.4f", [*columns, *positions.T]
    _write_rows(path, f"{header}\n", form, columns)


def _sides(table: BoxTable) -> Iterable[np.ndarray]:
    return *table.boxes[:, :2].T, *np.maximum(table.boxes[:, 2:] - table.boxes[:, :2], 0.01).T


def _write_rows(path: Path, header: str, form: str, columns: list[np.ndarray]) -> None:
    form += "\n"
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(header)
        for start in range(0, len(columns[0]), ROWS_PER_WRITE):
            rows = zip(*(column[start : start + ROWS_PER_WRITE].tolist() for column in columns), strict=True)
            file.writelines(form % row for row in rows)
