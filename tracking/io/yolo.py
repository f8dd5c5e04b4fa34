"""A folder of YOLO labels: a file a frame, with rows of class, cx, cy, width, height and perhaps a score."""

from pathlib import Path

import numpy as np

from tracking.errors import InputError
from tracking.io.footage import files_of, numbered
from tracking.io.numbers import Numbers, read_numbers
from tracking.io.rows import Rows
from tracking.limits import MAX_FRAMES
from tracking.table import BoxTable

LARGEST_FRACTION = 2.0  # boxes may reach outside the image


def read_labels(folder: Path, size: tuple[int, int]) -> tuple[BoxTable, int]:
    """The detections in an image of the (width, height) `size`, and the number of the first frame."""
    paths = numbered(files_of(folder, (".txt",)))
    if not paths and any(folder.iterdir()):
        raise InputError(f"{folder} has no .txt file whose name ends in a frame's number")
    if len(names := {path.stem.rstrip("0123456789") for path in paths.values()}) > 1:
        raise InputError(f"{folder} has the labels of several videos, such as {' and '.join(sorted(names)[:2])}")
    if paths and max(paths) > MAX_FRAMES:
        raise InputError(f"{paths[max(paths)]}: the frame is past the limit of {MAX_FRAMES:,}")
    files = [_read_file(path) for path in paths.values()]
    counts = [len(file.lines) for file in files]
    values = np.concatenate([np.empty((0, 6)), *(file.values for file in files)])

    def refuse(faulty: np.ndarray, cause: str) -> None:
        for file, own in zip(files, np.split(faulty, np.cumsum(counts)[:-1]), strict=True) if faulty.any() else ():
            file.refuse(own, cause)

    boxes = np.hstack([values[:, 1:3] - values[:, 3:5] / 2, values[:, 3:5]]) * (*size, *size)
    rows = Rows(np.repeat(np.array(list(paths), float), counts), boxes, values[:, 5], values[:, 0], refuse)
    table, first_frame = rows.detections(MAX_FRAMES)
    # An empty file for frame 0 shows that the numbers start there.
    return (table.replace(frames=table.frames + first_frame), 0) if 0 in paths else (table, first_frame)


def _read_file(path: Path) -> Numbers:
    """With six columns. A seventh would be another tracker's identity."""
    rows = read_numbers(path, fewest=5, most=8)
    values = np.column_stack([rows.values, np.ones(len(rows.values))])
    rows.refuse(np.full(len(values), rows.values.shape[1] > 7), "expected class cx cy w h [conf], and not a polygon")
    rows.refuse((abs(values[:, 1:5]) > LARGEST_FRACTION).any(axis=1), "the box is not in fractions of the image")
    return rows._replace(values=values[:, :6])
