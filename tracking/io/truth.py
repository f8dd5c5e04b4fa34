"""Ground truth, and the result files that are held against it."""

from pathlib import Path

import numpy as np

from tracking.errors import InputError
from tracking.io.columns import ORDER, columns_of
from tracking.io.numbers import MAX_COLUMNS, Numbers, read_numbers
from tracking.io.rows import Rows
from tracking.io.sequences import GROUND_TRUTH, Sequence, read_video_info
from tracking.limits import MAX_FRAMES
from tracking.table import BoxTable

PEDESTRIAN = 1
GROUND_TRUTH_CLASSES = np.arange(1, 14)
MAX_IDENTITY = 2**53


def read_truth(folder: Path, sequence: Sequence) -> BoxTable:
    """The ground truth, on the detections' clock. Either file may start later than frame 0 and yet count from it."""
    known = read_video_info(folder) or sequence.frames
    truth, first_frame = read_ground_truth(folder / GROUND_TRUTH, sequence.video.length if known else MAX_FRAMES)
    return truth.replace(frames=truth.frames + first_frame - sequence.first_frame)


def read_tracks(path: Path, first_frame: int, length: int) -> BoxTable:
    """A tracker's result file."""
    numbers = read_numbers(path, fewest=6, most=MAX_COLUMNS, needed=7)
    columns = columns_of(numbers)
    return _rows(numbers, columns).table(first_frame, length, _identities(numbers, columns))


def read_ground_truth(path: Path, length: int) -> tuple[BoxTable, int]:
    """A gt.txt and the number of its first frame. A box that does not count has a score of 0.

    Only the forms with eight or nine columns have classes: MOT15's ten have a world position there.
    """
    numbers = read_numbers(path, fewest=6, most=MAX_COLUMNS)
    columns, classes = columns_of(numbers), np.full(len(numbers.lines), PEDESTRIAN)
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
