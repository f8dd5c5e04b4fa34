"""A folder of YOLO labels: a file a frame, named after its clip, with a row for each object."""

import itertools
import warnings
from pathlib import Path

import numpy as np

from tracking.errors import InputError
from tracking.io.cells import read_text
from tracking.io.class_names import NAME_FILES
from tracking.io.footage import files_of
from tracking.io.header import separator_of
from tracking.io.image_names import clip_and_frame
from tracking.io.raw import LARGEST_FRACTION, RawDetections
from tracking.io.rows import Rows
from tracking.io.yolo_shapes import BOX, boxes_and_scores
from tracking.limits import MAX_CLASS, MAX_FRAMES

FILES_TO_JUDGE = 9


def holds_labels(folder: Path) -> bool:
    """Whether the folder's text files are the labels of frames, and not the tables of whole clips."""
    paths = [path for path in _text_files(folder) if clip_and_frame(path.name)]
    filled = itertools.islice((path for path in paths if path.stat().st_size), FILES_TO_JUDGE)
    tables = [_is_table(path) for path in filled]
    return bool(paths) and 2 * sum(tables) <= len(tables)


def _text_files(folder: Path) -> list[Path]:
    return [path for path in files_of(folder, (".txt",)) if path.name.lower() not in NAME_FILES]


def _is_table(path: Path) -> bool:
    """A table has separators, a header, or a frame and an identity before a box in pixels."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        line = next((line for line in file if line.strip() and not line.startswith("#")), "")
    try:
        values = [float(word) for word in line.split()]
    except ValueError:
        return bool(separator_of(line)) or not line.lstrip()[0].isdigit()
    return len(values) > BOX + 1 and max(values[1 : BOX + 1]) > LARGEST_FRACTION


def find_labels(folder: Path) -> dict[str, dict[int, Path]]:
    """For each clip the file of each frame."""
    clips: dict[str, dict[int, Path]] = {}
    unnumbered = []
    for path in _text_files(folder):
        if not (found := clip_and_frame(path.name)):
            unnumbered.append(path)
        elif (other := clips.setdefault(found[0], {}).setdefault(found[1], path)) != path:
            raise InputError(f"{other} and {path.name} end in the same number, so both would be one frame")
    if unnumbered:
        cause = f"such as {unnumbered[0].name}, whose names do not end in a frame's number"
        warnings.warn(f"{folder}: leaving out {len(unnumbered):,} files {cause}", stacklevel=1)
    return clips


def read_labels(paths: dict[int, Path], names: dict[int, str]) -> RawDetections:
    """One clip's detections, from the file of each frame."""
    if paths and max(paths) > MAX_FRAMES:
        raise InputError(f"{paths[max(paths)]}: the frame is past the limit of {MAX_FRAMES:,}")
    found = [(frame, line, values) for frame, path in paths.items() for line, values in _read_file(path).items()]

    def refuse(faulty: np.ndarray | np.bool, cause: str) -> None:
        if faulty.any():
            frame, line, _ = found[faulty.argmax()]
            raise InputError(f"{paths[frame]}, line {line}: {cause}")

    frames = np.array([frame for frame, _, _ in found], float)
    classes = np.array([values[0] for _, _, values in found])
    boxes, scores = boxes_and_scores([values[1:] for _, _, values in found], refuse)
    refuse((abs(boxes) > LARGEST_FRACTION).any(axis=1), "the box is not in fractions of the image")
    return RawDetections(Rows(frames, boxes, scores, classes, refuse), names, True, has_frame_zero=0 in paths)


def _read_file(path: Path) -> dict[int, np.ndarray]:
    """The values on each line that has any."""
    rows = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip() and not line.startswith("#"):
            try:
                rows[number] = np.array(line.split(), float)
            except ValueError:
                raise InputError(f"{path}, line {number}: expected numbers, found {line[:80]!r}") from None
            if not (abs(rows[number]) < MAX_CLASS).all():
                raise InputError(f"{path}, line {number}: a value is not finite, or is far too large")
    return rows
