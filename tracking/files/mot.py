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
    """By the header if that names the frame and the box, and otherwise by their places."""
    values, named = numbers.values, _named(numbers)
    columns = {name: values[:, column] for name, column in named.items()}
    for start, size, stop, centre in (("left", "width", "right", "cx"), ("top", "height", "bottom", "cy")):
        if {start, stop} <= columns.keys():
            columns[size] = columns[stop] - columns[start]
        elif {centre, size} <= columns.keys():
            columns[start] = columns[centre] - columns[size] / 2
    misplaced = [name for name in sorted(named, key=named.__getitem__) if ORDER[named[name] :][:1] not in ((name,), ())]
    if not misplaced:  # whatever else it says, it is MOT's order
        columns |= dict(zip(ORDER, values.T, strict=False))
    elif missing := [name for name in ("frame", *ORDER[2:6]) if name not in columns]:
        place = f"{misplaced[0]} in column {named[misplaced[0]] + 1}"
        raise InputError(f"{numbers.path}: the header has {place}, but no column that is called {missing[0]}")
    if "class" not in columns and not misplaced and _holds_classes(values):
        columns["class"] = values[:, 7]
    return columns


def _named(numbers: Numbers) -> dict[str, int]:
    """The column of each of HEADER_NAMES that the header has. That is the title which has most of them."""
    named = max(map(_names_in, numbers.titles), key=len, default={})
    if len(named) < 3:  # a title may happen to have a word or two of them
        return {}
    if len(numbers.lines) and named.get("score", 0) >= numbers.values.shape[1] >= 7:
        raise InputError(f"{numbers.path}: a column up to that of the score, {named['score'] + 1}, is not all numbers")
    return {name: column for name, column in named.items() if column < numbers.values.shape[1]}


def _names_in(title: str) -> dict[str, int]:
    """The first of two columns of one name counts: MOT's own header has a second x and y, of the world."""
    words = re.split(r"[,;|\t]" if re.search(r"[,;|\t]", title) else r"\s+", title.lstrip("# ").lower())
    words = [re.sub(r"\(.*\)|\[.*\]|[^a-z0-9]", "", word) for word in words[:MAX_COLUMNS]]
    matches = (
        (name, k) for k, word in enumerate(words) for name in HEADER_NAMES if re.fullmatch(HEADER_NAMES[name], word)
    )
    return dict(reversed(list(matches)))


def _holds_classes(values: np.ndarray) -> bool:
    """Whether column 8 does, and is neither filler nor the start of a world position."""
    if values.shape[1] < 8 or not np.isfinite(values[:, 7]).all():
        return False
    return bool((values[:, 7] >= 0).all() and (values[:, 7] % 1 == 0).all() and (values[:, 9:] == -1).all())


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
    """Writes tracks or detections in the ten-column form, and in columns 8 and 9 their (N, 2) positions in metres."""
    columns = [table.frames + first_frame, table.ids, *_sides(table), table.scores]
    world, places = ("-1,-1,-1", []) if positions is None else ("%.4f,%.4f,0", list(positions.T))
    _write_rows(path, "", f"%d,%d,%.2f,%.2f,%.2f,%.2f,%.4f,{world}", columns + places)


def write_csv(path: Path, table: BoxTable, first_frame: int, fps: float, positions: np.ndarray | None = None) -> None:
    """Tracks for a spreadsheet. A box is interpolated if it stands for no detection."""
    header = "frame,seconds,id,class,left,top,width,height,score,interpolated"
    form = "%d,%.4f,%d,%d,%.2f,%.2f,%.2f,%.2f,%.4f,%d"
    columns = [
        table.frames + first_frame,
        table.frames / fps,
        table.ids,
        table.classes,
        *_sides(table),
        table.scores,
        table.sources < 0,
    ]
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
