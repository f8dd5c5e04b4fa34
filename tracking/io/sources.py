"""What a command is to work on: sequence folders, or a bare file of detections in any format that we read."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tracking.errors import InputError
from tracking.io import coco, mot, yolo
from tracking.io.footage import VIDEO_SUFFIXES, describe_footage, files_of
from tracking.io.hints import Hints, video_behind
from tracking.io.sequences import (
    DETECTIONS,
    GROUND_TRUTH,
    INFO,
    Sequence,
    as_asked,
    find_sequences,
    name_of,
    read_sequence,
)
from tracking.limits import MAX_FRAMES
from tracking.table import checked_video


class Source(NamedTuple):
    """One sequence, not yet read."""

    name: str
    read: Callable[[], Sequence]
    folder: Path  # where its maps/ and gt/ would be
    inputs: tuple[Path, ...]  # no output may be one of these files, or lie in one of these folders
    footage: Path | None = None  # the video or the images that the user has named


def folder_sources(data_dir: Path, hints: Hints) -> list[Source]:
    def source(folder: Path) -> Source:
        inputs = *(folder / name for name in (DETECTIONS, GROUND_TRUTH, INFO)), *files_of(folder, VIDEO_SUFFIXES)
        return Source(name_of(folder), functools.partial(read_sequence, folder, hints), folder, inputs)

    return [source(folder) for folder in find_sequences(data_dir)]


def file_source(path: Path, footage: Path | None, hints: Hints) -> Source:
    """MOT text, COCO result JSON, or a folder of YOLO labels. The sequence is named after it."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if (path / DETECTIONS).exists():
        raise InputError(f"{path} is a sequence: pass it as --data_dir")
    name = name_of(path) if path.is_dir() else path.stem
    path = path / "labels" if (path / "labels").is_dir() else path

    def read() -> Sequence:
        if path.is_dir():
            size = hints.image_size or (footage and describe_footage(footage)[:2])
            if not size:
                raise InputError(
                    f"{path} has YOLO labels, which are fractions of the image: give --video or --image_size"
                )
            rows = yolo.read_labels(path, checked_video(size, 1)[:2])
        elif path.suffix.lower() == ".json":
            rows = coco.read_results(path)
        else:
            rows = mot.read_detections(path, MAX_FRAMES)
        return as_asked(Sequence(name, video_behind(rows[0], str(path), footage, hints), *rows), footage, hints)

    return Source(name, read, path.parent, (path, footage) if footage else (path,), footage)
