"""Writing boxes: MOTChallenge text, and CSV for a spreadsheet."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from tracking.io.atomic import replacing
from tracking.table import BoxTable

LEAST_SIDE = 0.01
ROWS_PER_WRITE = 10_000
FORMULA_SIGNS = ("=", "+", "-", "@")  # a spreadsheet runs a cell that starts with one

Target = Path | TextIO  # a path is replaced, and an open file grows by whole rows


def write_boxes(
    path: Target, table: BoxTable, first_frame: int = 1, positions: np.ndarray | None = None, with_classes: bool = False
) -> None:
    """Writes tracks in the ten-column form.

    Columns 8 and 9 have their (N, 2) positions in metres. Without those, column 8 has the classes, if there are several
    or they are asked for.
    """
    if positions is not None:
        _write_ten(path, table, first_frame, "%.4f,%.4f,0", list(positions.T))
    elif with_classes or has_several_classes(table):
        _write_ten(path, table, first_frame, "%d,-1,-1", [table.classes])
    else:
        _write_ten(path, table, first_frame, "-1,-1,-1", [])


def has_several_classes(table: BoxTable) -> bool:
    return bool((table.classes != table.classes[:1]).any())


def write_detections(path: Path, table: BoxTable, first_frame: int) -> None:
    """Column 8 has the classes, if there are any."""
    _write_ten(path, table, first_frame, "%d,-1,-1", [table.classes - (not table.classes.any())])


def _write_ten(path: Target, table: BoxTable, first_frame: int, ending: str, last: list[np.ndarray]) -> None:
    with _opened(path) as file:
        for rows in _blocks(len(table)):
            part = table[rows]
            columns = [part.frames + first_frame, part.ids, *sides_of(part), part.scores, *(x[rows] for x in last)]
            _write_rows(file, "", f"%d,%d,%.2f,%.2f,%.2f,%.2f,%.4f,{ending}", columns)


def write_csv(
    path: Target,
    table: BoxTable,
    first_frame: int,
    seconds: np.ndarray,
    positions: np.ndarray | None = None,
    names: dict[int, str] | None = None,
) -> None:
    """Tracks for a spreadsheet, with the (N,) time of each row. A box is interpolated if it stands for no detection."""
    header = "frame,seconds,id,class,left,top,width,height,score,interpolated"
    form = "%d,%.4f,%d,%d,%.2f,%.2f,%.2f,%.2f,%.4f,%d"
    columns = [
        table.frames + first_frame,
        seconds,
        table.ids,
        table.classes,
        *sides_of(table),
        table.scores,
        table.sources < 0,
    ]
    if positions is not None:
        header, form, columns = f"{header},world_x,world_y", f"{form},%.4f,%.4f", [*columns, *positions.T]
    if names:
        header, form, columns = f"{header},name", f"{form},%s", [*columns, _name_cells(table.classes, names)]
    _write_rows(path, f"{header}\n", form, columns)


def write_detections_csv(path: Target, frame: int, rows: np.ndarray, names: dict[int, str]) -> None:
    """One frame's (N, 6) detections, as --detections reads them. The frame counts from 0 here, and from 1 there."""
    table = BoxTable.of(np.full(len(rows), frame + 1), rows[:, :4], rows[:, 4], classes=rows[:, 5])
    columns = [table.frames, *sides_of(table), table.scores, table.classes, _name_cells(table.classes, names)]
    _write_rows(path, "frame,left,top,width,height,score,class,name\n", "%d,%.2f,%.2f,%.2f,%.2f,%.4f,%d,%s", columns)


def write_summary(path: Path, columns: dict[str, np.ndarray], names: dict[int, str]) -> None:
    """The columns of `tracking.summary.summarise_tracks`, for a spreadsheet."""
    if names:
        columns = columns | {"name": _name_cells(columns["class"], names)}
    form = ",".join("%.3f" if column.dtype.kind == "f" else "%s" for column in columns.values())
    _write_rows(path, ",".join(columns) + "\n", form, list(columns.values()))


def _name_cells(classes: np.ndarray, names: dict[int, str]) -> np.ndarray:
    cells = {number: _text_cell(name) for number, name in names.items()}
    return np.array([cells.get(number, "") for number in classes.tolist()], object)


def _text_cell(text: str) -> str:
    """On one line, never a formula, and quoted if it holds a separator."""
    text = " ".join(text.split())
    text = f"'{text}" if text.startswith(FORMULA_SIGNS) else text
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',;"') else text


def sides_of(table: BoxTable) -> Iterable[np.ndarray]:
    """The (N,) left, top, width and height. No side is written as 0."""
    return *table.boxes[:, :2].T, *np.maximum(table.boxes[:, 2:] - table.boxes[:, :2], LEAST_SIDE).T


def _write_rows(target: Target, header: str, form: str, columns: list[np.ndarray]) -> None:
    form += "\n"
    with _opened(target) as file:
        if not file.tell():
            file.write(header)
        for block in _blocks(len(columns[0])):
            rows = zip(*(column[block].tolist() for column in columns), strict=True)
            file.write("".join([form % row for row in rows]))
        file.flush()


def _blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + ROWS_PER_WRITE) for start in range(0, count, ROWS_PER_WRITE))


@contextlib.contextmanager
def _opened(target: Target) -> Iterator[TextIO]:
    if isinstance(target, Path):
        with replacing(target) as scratch, scratch.open("w", encoding="utf-8") as file:
            yield file
    else:
        yield target
