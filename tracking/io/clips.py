"""Finding the clips in a file or a folder of detections, and naming them."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tracking.errors import InputError
from tracking.io import yolo
from tracking.io.class_names import is_name_file, names_beside
from tracking.io.coco import read_coco
from tracking.io.footage import files_of
from tracking.io.hints import Hints
from tracking.io.image_names import is_generic, short_names
from tracking.io.raw import RawDetections
from tracking.io.tables import names_no_clips, read_table

LABELS = "labels"
FILE_SUFFIXES = (".txt", ".csv", ".tsv", ".json")

MOST_HELD = 32 << 20  # bytes of files, which take some ten times that once they are parsed


class FoundClip(NamedTuple):
    """One video's detections, not yet read."""

    names: tuple[str, ...]  # what it may be called, the best first. Empty if its files do not say
    path: Path  # the file, or the folder of labels
    read: Callable[[], RawDetections]

    @property
    def name(self) -> str:
        """Its best name, or else that of the nearest folder which is not called something like `labels`."""
        path = Path(os.path.abspath(self.path))  # noqa: PTH100 - a link keeps its own name
        folders = [folder.name for folder in (path, *path.parents) if folder.is_dir()]
        return next((name for name in (*self.names, *folders) if not is_generic(name)), path.stem)


def find_clips(path: Path, hints: Hints) -> list[FoundClip]:
    """In a file, a folder of YOLO labels, or a folder of either."""
    reader = _Files(hints)
    if not path.is_dir():
        return _in_file(path, reader)
    if labels := _labels_in(path):
        return _in_labels(labels, hints)
    files = [file for file in files_of(path, FILE_SUFFIXES) if file.is_file() and not is_name_file(file)]
    folders = [_labels_in(folder) for folder in sorted(path.iterdir()) if folder.is_dir() and folder.name[0] != "."]
    clips = [clip for file in files for clip in _in_file(file, reader)]
    clips += [clip for labels in folders if labels for clip in _in_labels(labels, hints)]
    if not clips and any(not is_name_file(entry) for entry in path.iterdir()):
        raise InputError(
            f"{path} has no detections: no YOLO labels, and no file that ends in {', '.join(FILE_SUFFIXES)}"
        )
    return clips or _in_labels(path, hints)


class _Files:
    """A file that is parsed to find its clips is held until each has been read, unless too many are held already."""

    def __init__(self, hints: Hints) -> None:
        self.hints, self.room = hints, MOST_HELD
        self.held: dict[tuple[Path, str], RawDetections] = {}
        self.parse = functools.lru_cache(maxsize=1)(functools.partial(read_file, hints=hints))

    def clips_in(self, path: Path) -> list[str]:
        if path.is_file() and path.suffix.lower() != ".json" and names_no_clips(path, self.hints.columns):
            return [""]
        clips = self.parse(path)
        self.room -= path.stat().st_size
        if self.room >= 0:
            self.held |= {(path, clip): raw for clip, raw in clips.items()}
        return list(clips)

    def read(self, path: Path, clip: str) -> RawDetections:
        clips = {clip: raw} if (raw := self.held.pop((path, clip), None)) else self.parse(path)
        if len(clips) == 1:
            self.parse.cache_clear()  # it would stay in memory while the clip is tracked
        if clip not in clips:
            raise InputError(f"{path} has numbers for its first frames, and the names of images for others")
        return clips[clip]


def read_file(path: Path, hints: Hints) -> dict[str, RawDetections]:
    """The detections of each clip in a table or in COCO JSON."""
    names = hints.class_names or names_beside(path.parent)
    return read_coco(path, names) if path.suffix.lower() == ".json" else read_table(path, hints.columns, names)


def _labels_in(folder: Path) -> Path | None:
    """Ultralytics leaves `labels` empty if it detects nothing."""
    inner = folder / LABELS
    if inner.is_dir() and (yolo.holds_labels(inner) or not any(inner.iterdir())):
        return inner
    return folder if yolo.holds_labels(folder) else None


def _in_labels(folder: Path, hints: Hints) -> list[FoundClip]:
    clips = yolo.find_labels(folder) or {"": {}}
    class_names = hints.class_names or names_beside(folder, folder.parent)
    return [
        FoundClip(_telling(name), folder, functools.partial(yolo.read_labels, clips[clip], class_names))
        for clip, name in short_names(clips).items()
    ]


def _in_file(path: Path, reader: _Files) -> list[FoundClip]:
    try:
        clips = short_names(reader.clips_in(path))
    except InputError:
        clips = {"": ""}  # it fails again in its turn, and does not stop the other files
    found = []
    for clip, name in clips.items():
        if len(clips) == 1:
            names = _telling(path.stem, name)
        else:
            names = _telling(f"{path.stem}_{name}", name) if name.isdigit() else _telling(name or path.stem)
        found.append(FoundClip(names, path, functools.partial(reader.read, path, clip)))
    return sorted(found, key=lambda clip: clip.names)


def _telling(*names: str) -> tuple[str, ...]:
    return tuple(name for name in names if not is_generic(name))
