"""A video's frames on disk: a folder of numbered images, or a video file. Decoders load only once they are opened."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracking.errors import InputError
from tracking.table import Video

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".flv"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
)

Pictures = Callable[[Iterable[int]], Iterable[np.ndarray]]  # reads some frames, in rising order


class Frames(NamedTuple):
    """`path` should hold the pictures of `video`, as every so-manieth of its own."""

    path: Path
    video: Video
    every: int = 1
    chosen: np.ndarray | None = None  # if given, frame k stands for the frame chosen[k] of `video`

    def read(self, frames: Iterable[int] | None = None) -> Iterator[np.ndarray]:
        """The BGR pictures of some frames, counted from 0 and in rising order, or of all."""
        chosen = range(self.video.length) if self.chosen is None else self.chosen.tolist()
        frames = chosen if frames is None else (chosen[frame] for frame in frames)
        source = _open(self.path)
        if source.length // self.every != self.video.length:
            raise InputError(source.mismatch(self.video.length * self.every))
        for frame in (self.every * (frame + 1) - 1 for frame in frames):
            picture = _decoded(source, frame)
            if picture.shape[1::-1] != self.video[:2]:
                sizes = (f"{width}×{height}" for width, height in (picture.shape[1::-1], self.video[:2]))
                raise InputError(f"{source.name(frame)} is {' pixels, but the detections are for '.join(sizes)}")
            yield picture


def describe_footage(path: Path) -> Video:
    """The size and length of a folder of images or of a video file. Only the latter has an `fps`, and not 0."""
    source = _open(path)
    picture = _decoded(source, 0)
    return Video(picture.shape[1], picture.shape[0], source.fps, source.length)


def own_times(path: Path, video: Video, every: int = 1) -> np.ndarray | None:
    """(length,) seconds into the file, of the frames of `video`, if its rate varies and no other has been given."""
    if path.is_dir():
        return None
    from tracking.io.decoding import index_of

    length, fps, seconds = index_of(path)
    if seconds is None or length // every != video.length or not math.isclose(fps / every, video.fps):
        return None
    return seconds[every - 1 :: every]


def files_of(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """In any letter case, and without hidden files."""
    return sorted(path for path in folder.iterdir() if path.suffix.lower() in suffixes and path.name[0] != ".")


def numbered(paths: Iterable[Path]) -> dict[int, Path]:
    """By the number that ends each name. A file that has none is left out."""
    found: dict[int, Path] = {}
    for path in paths:
        digits = re.search(r"[0-9]+$", path.stem)
        if digits and (other := found.setdefault(int(digits[0]), path)) != path:
            raise InputError(f"{other} and {path.name} end in the same number, so both would be one frame")
    return found


def _open(path: Path) -> "_Images | _VideoFile":
    if not path.exists():
        raise InputError(f"{path} does not exist")
    return _Images(path) if path.is_dir() else _VideoFile(path)


def _decoded(source: "_Images | _VideoFile", frame: int) -> np.ndarray:
    if (picture := source.picture(frame)) is None:
        raise InputError(f"{source.name(frame)} is damaged: it cannot be decoded")
    return picture


class _Images:
    """The numbers run from 0 if there is such an image, and otherwise from 1."""

    fps = 0.0

    def __init__(self, folder: Path) -> None:
        self.folder, self.paths = folder, numbered(files_of(folder, IMAGE_SUFFIXES))
        if not self.paths:
            raise InputError(f"{folder} has no image whose name ends in its frame's number")
        self.first, self.length = min(*self.paths, 1), len(self.paths)
        if missing := [k for k in range(self.first, self.first + self.length) if k not in self.paths]:
            raise InputError(self._missing(missing[0]))

    def _missing(self, number: int) -> str:
        model = self.paths[min(self.paths)]
        stem = re.sub(r"[0-9]+$", lambda digits: f"{number:0{len(digits[0])}d}", model.stem)
        return f"the frame {model.with_stem(stem)} is missing"

    def mismatch(self, length: int) -> str:
        if self.length < length:
            return f"{self._missing(self.first + self.length)}: the detections are for {length:,} frames"
        return f"{self.folder} has {self.length:,} images, but the detections are for {length:,} frames"

    def name(self, frame: int) -> str:
        return str(self.paths[self.first + frame])

    def picture(self, frame: int) -> np.ndarray | None:
        from tracking.io.opencv import cv2

        data = np.fromfile(self.paths[self.first + frame], np.uint8)  # `imread` would fill half a file in with grey
        return cv2.imdecode(data, cv2.IMREAD_COLOR) if data.size else None


class _VideoFile:
    """It only goes forwards, because seeking is inexact where the frame rate varies."""

    def __init__(self, path: Path) -> None:
        from tracking.io.decoding import converter, decode, index_of

        self.path = path
        self.length, self.fps, _ = index_of(path)
        self.as_shown = converter()
        self.frames = enumerate(decode(path))

    def mismatch(self, length: int) -> str:
        return f"{self.path} has {self.length:,} frames, but the detections are for {length:,}"

    def name(self, frame: int) -> str:
        return f"{self.path}, frame {frame + 1},"

    def picture(self, frame: int) -> np.ndarray | None:
        found = next((each for number, each in self.frames if number == frame), None)
        return None if found is None else self.as_shown(found)
