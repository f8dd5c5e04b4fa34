"""Writing boxes: MOTChallenge text, and CSV for a spreadsheet."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tracking.io.atomic import replacing
from tracking.table import BoxTable

ROWS_PER_WRITE = 50_000


def write_boxes(path: Path, table: BoxTable, first_frame: int = 1, positions: np.ndarray | None = None) -> None:
    """Writes tracks in the ten-column form, and in columns 8 and 9 their (N, 2) positions in metres."""
    ending, columns = ("-1,-1,-1", []) if positions is None else ("%.4f,%.4f,0", list(positions.T))
    _write_ten(path, table, first_frame, ending, columns)


def write_detections(path: Path, table: BoxTable, first_frame: int) -> None:
    """Column 8 has the classes, if there are any."""
    _write_ten(path, table, first_frame, "%d,-1,-1", [table.classes - (not table.classes.any())])


def _write_ten(path: Path, table: BoxTable, first_frame: int, ending: str, last: list[np.ndarray]) -> None:
    columns = [table.frames + first_frame, table.ids, *_sides(table), table.scores, *last]
    _write_rows(path, "", f"%d,%d,%.2f,%.2f,%.2f,%.2f,%.4f,{ending}", columns)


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
