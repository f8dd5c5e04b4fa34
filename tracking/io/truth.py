"""Ground truth, and the result files that are held against it."""

import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracking.errors import InputError
from tracking.io import rules
from tracking.io.annotations import Annotation, File
from tracking.io.cells import read_text
from tracking.io.columns import CLASS_COLUMN, ORDER, columns_of
from tracking.io.header import roles_in
from tracking.io.numbers import MAX_COLUMNS, Numbers, read_numbers
from tracking.io.rows import Rows
from tracking.io.sequences import INFO, Sequence, read_video_info
from tracking.limits import MAX_FRAMES
from tracking.table import BoxTable

MAX_IDENTITY = 2**53
NO_IDENTITY = -1
NEARLY_ALL = 0.9
BOX_COLUMNS = 6  # frame, identity and the box
MARK_COLUMN = 6  # counted from 0


class Truth(NamedTuple):
    """One clip's labels, with their rules applied."""

    boxes: BoxTable  # a box that does not count has a score of 0
    first_frame: int  # the number that the file gives to frame 0
    benchmark: str  # whose rules those were
    names: dict[int, str]  # of the `true_classes`
    regions: BoxTable  # where nothing was labelled
    min_height: float  # nothing was labelled that is no taller
    length: int  # of the video, or else MAX_FRAMES

    @property
    def follows_video(self) -> bool:
        """Whether the frames are numbered as CVAT does, whatever the numbers in the detector's files."""
        return bool(self.names) and self.first_frame == 1


def read_labels(annotation: Annotation, benchmark: str | None = None, length: int | None = None) -> Truth:
    """Without a `benchmark`, labels with class names are the user's own, and others are told by their columns."""
    boxes_file, names_file, regions_file = annotation.files()
    video = annotation.folder and read_video_info(annotation.folder)
    length = length or (video.length if video else MAX_FRAMES)
    names = _read_names(names_file) if names_file.is_file() else {}
    numbers = _read(boxes_file)
    columns = columns_of(numbers)
    rows = _rows(numbers, columns)._replace(scores=_marks(numbers, columns), classes=_true_classes(numbers, columns))
    boxes = rows.table(rows.first_frame, length, _identities(numbers, columns))

    benchmark = benchmark or (rules.OWN if names else rules.whose(boxes, str(boxes_file)))
    if benchmark in rules.CLASS_RULES:
        foreign = ~np.isin(rows.classes, list(rules.MOT_CLASSES))
        numbers.refuse(foreign, "column 8 is not a MOTChallenge class (1 to 13): pass --benchmark=own")
    _mention_untracked(boxes, boxes_file)
    regions = _read_regions(regions_file, rows.first_frame, length) if regions_file.is_file() else boxes[:0]
    min_height = _min_height(annotation.folder) if annotation.folder else 0.0
    return Truth(rules.apply_rules(boxes, benchmark), rows.first_frame, benchmark, names, regions, min_height, length)


def read_truth(annotation: Annotation, sequence: Sequence, benchmark: str | None = None) -> Truth:
    """The labels, on the detections' clock. Either file may start later than frame 0 and yet count from it."""
    truth = read_labels(annotation, benchmark, sequence.video.length if sequence.frames else None)
    shift = 0 if truth.follows_video else truth.first_frame - sequence.first_frame
    boxes, regions = (table.replace(frames=table.frames + shift) for table in (truth.boxes, truth.regions))
    return truth._replace(boxes=boxes, regions=regions)


def read_tracks(path: Path, first_frame: int | None, length: int) -> BoxTable:
    """A tracker's result file, less its rows without an identity. By default it counts from 1, unless it uses 0."""
    numbers = read_numbers(path, fewest=BOX_COLUMNS, most=MAX_COLUMNS, needed=len(ORDER))
    columns = columns_of(numbers)
    rows = _rows(numbers, columns)
    table = rows.table(rows.first_frame if first_frame is None else first_frame, length, _identities(numbers, columns))
    if (untracked := (table.ids == NO_IDENTITY).sum()) > NEARLY_ALL * len(table):
        warnings.warn(
            f"{path}: {untracked:,} of {len(table):,} rows have the identity -1, and are passed over", stacklevel=1
        )
    return table[table.ids != NO_IDENTITY]


def read_positions(path: File) -> np.ndarray:
    """(N, 2) metres from columns 8 and 9, indexed by the `sources` of the file's table. NaN where a row has none."""
    values = _read(path).values
    if len(values) and (values.shape[1] < 10 or (values[:, 8:] == -1).all()):
        raise InputError(f"{path} has no world positions in columns 8 to 10, which `stpp track --world` writes")
    return np.where((values[:, 7:] == -1).all(axis=1, keepdims=True), np.nan, values[:, 7:9])


def _read(file: File) -> Numbers:
    return read_numbers(file, fewest=BOX_COLUMNS, most=MAX_COLUMNS)


def _rows(numbers: Numbers, columns: dict[str, np.ndarray]) -> Rows:
    boxes, ones = np.column_stack([columns[name] for name in ORDER[2:6]]), np.ones(len(numbers.lines))
    return Rows(columns["frame"], boxes, columns.get("score", ones), columns.get("class", 0 * ones), numbers.refuse)


def _marks(numbers: Numbers, columns: dict[str, np.ndarray]) -> np.ndarray:
    """0 for a box that does not count. Column 7 has no settled name, so an unknown one must not hide its zeros."""
    if "score" in columns:
        return columns["score"]
    if numbers.values.shape[1] > MARK_COLUMN and MARK_COLUMN not in roles_in(numbers.header).values():
        column = numbers.values[:, MARK_COLUMN]
        if np.isin(column, (0, 1)).all() and not column.all():
            raise InputError(f"{numbers.path}: if 0 in column 7 means to ignore a box, call it conf; if not, move it")
    return np.ones(len(numbers.lines))


def _true_classes(numbers: Numbers, columns: dict[str, np.ndarray]) -> np.ndarray:
    """Column 8 of the forms with eight or nine columns: MOT15's ten have a world position there."""
    values = numbers.values
    if "class" in columns:
        return columns["class"]
    if not numbers.header and values.shape[1] in (8, 9) and (values[:, CLASS_COLUMN] != -1).any():
        return values[:, CLASS_COLUMN]
    return np.full(len(values), rules.PEDESTRIAN)


def _identities(numbers: Numbers, columns: dict[str, np.ndarray]) -> np.ndarray:
    if "id" not in columns:
        raise InputError(f"{numbers.path}: the header has no column called id")
    frames, ids = columns["frame"], columns["id"]
    numbers.refuse(~np.isfinite(frames + ids), "a value is not finite")
    faulty = (ids < NO_IDENTITY) | (ids > MAX_IDENTITY) | (ids % 1 != 0)
    numbers.refuse(faulty, "the identity is not a whole number from 0, or -1 for none")
    order = np.lexsort((ids, frames))
    repeated = np.zeros(len(ids), bool)
    repeated[order[1:]] = (np.diff(frames[order]) == 0) & (np.diff(ids[order]) == 0)
    numbers.refuse(repeated & (ids != NO_IDENTITY), "the identity appears twice in this frame")
    return ids


def _mention_untracked(boxes: BoxTable, file: File) -> None:
    """CVAT exports a shape that is no part of a track with the identity -1."""
    untracked = (boxes.ids == NO_IDENTITY).sum()
    if untracked and untracked == len(boxes):
        raise InputError(f"{file}: every box has the identity -1, and labels must be tracks, not single shapes")
    if untracked:
        warnings.warn(
            f"{file}: {untracked:,} of {len(boxes):,} boxes have the identity -1, and count neither way", stacklevel=1
        )


def _read_names(file: File) -> dict[int, str]:
    lines = map(str.strip, read_text(file).split("\n"))
    return {number: name for number, name in enumerate(lines, 1) if name}


def _read_regions(file: File, first_frame: int, length: int) -> BoxTable:
    numbers = _read(file)
    return _rows(numbers, columns_of(numbers)).table(first_frame, length)


def _min_height(folder: Path) -> float:
    for path in (path for path in folder.iterdir() if path.name.lower() == INFO):
        if found := re.search(r"^\s*minHeight\s*[=:]([^;#\n]*)", read_text(path), re.IGNORECASE | re.MULTILINE):
            if not re.fullmatch(r"\d+\.?\d*", value := found[1].strip(" \t\"'")):
                raise InputError(f"{path}: minHeight is {value!r}, which is not a number of pixels")
            return float(value)
    return 0.0
