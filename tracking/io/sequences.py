"""Sequence folders as MOTChallenge lays them out: det/det.txt, and perhaps seqinfo.ini, frames and gt/gt.txt."""

import configparser
import os
from pathlib import Path
from typing import NamedTuple

from tracking.errors import InputError
from tracking.io.atomic import write_text
from tracking.io.cells import read_text
from tracking.io.class_names import ALL, names_as_text, names_beside, of_classes
from tracking.io.footage import IMAGE_SUFFIXES, VIDEO_SUFFIXES, Frames, files_of
from tracking.io.hints import Hints, size_behind, video_behind
from tracking.io.results import write_detections
from tracking.io.tables import read_table
from tracking.limits import MAX_FPS, MAX_FRAMES, MAX_IMAGE_SIDE, MIN_FPS
from tracking.table import BoxTable, Video

DETECTIONS = "det/det.txt"
CLASS_NAMES = "det/classes.txt"
GROUND_TRUTH = "gt/gt.txt"
INFO = "seqinfo.ini"
IMAGES = "img1"


class Sequence(NamedTuple):
    """One video's detections. `first_frame` is the number that its files give to frame 0."""

    name: str
    video: Video
    detections: BoxTable
    first_frame: int = 1
    frames: Frames | None = None
    names: dict[int, str] = {}  # of the classes  # noqa: RUF012 - never changed in place


def find_sequences(folder: Path, holding: str = DETECTIONS) -> list[Path]:
    """`folder` if it is a sequence, and otherwise the sequences in it. Each should have the file `holding`."""

    def is_sequence(path: Path) -> bool:
        return any((path / name).exists() for name in (holding, DETECTIONS, INFO, IMAGES))

    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder" if folder.exists() else f"the folder {folder} does not exist")
    found = [folder] if is_sequence(folder) else sorted(p for p in folder.iterdir() if p.is_dir() and is_sequence(p))
    if not found:
        raise InputError(f"{folder} holds no sequence: neither it nor a folder in it has {holding}")
    return found


def name_of(folder: Path) -> str:
    return Path(os.path.abspath(folder)).name  # noqa: PTH100 - a link keeps its own name


def read_sequence(folder: Path, hints: Hints = Hints()) -> Sequence:  # noqa: B008 - it cannot change
    """Its seqinfo.ini has the last word on the video. Without one, the hints and the frames do."""
    footage = find_footage(folder) if hints.frames else None
    video = read_video_info(folder)
    if video and (hints.fps or hints.image_size or hints.every):
        raise InputError(f"{folder} has a {INFO}: change that, in place of --fps, --image_size or --every")
    path = folder / DETECTIONS
    raw, *others = read_table(path, hints.columns, hints.class_names or names_beside(path.parent, folder)).values()
    if others:
        raise InputError(f"{path} has several videos' detections, and a sequence is one video: pass it as --detections")
    size = video[:2] if video else size_behind(footage, hints) if raw.fractional else None
    detections, first_frame = raw.table(str(path), video.length if video else MAX_FRAMES, size)
    video = video or video_behind(detections, f"{folder}, which has no {INFO},", footage, hints)
    return as_asked(Sequence(name_of(folder), video, detections, first_frame, names=raw.names), footage, hints)


def as_asked(sequence: Sequence, footage: Path | None, hints: Hints) -> Sequence:
    """With only the chosen classes, and with its frames if they are wanted."""
    detections = sequence.detections
    if hints.classes and hints.classes != (ALL,) and len(detections):
        detections = of_classes(detections, hints.classes, sequence.names, sequence.name)
    frames = Frames(footage, sequence.video, hints.every or 1) if footage and hints.frames else None
    return sequence._replace(detections=detections, frames=frames)


def find_footage(folder: Path) -> Path | None:
    """The sequence's folder of images, or else its one video file."""
    images = folder / _entries(folder).get("imdir", IMAGES).strip("\"'")
    if images.is_dir() and files_of(images, IMAGE_SUFFIXES):
        return images
    if len(videos := files_of(folder, VIDEO_SUFFIXES)) > 1:
        raise InputError(f"{folder} has several videos, such as {videos[0].name}: keep one there, or pass --noframes")
    return videos[0] if videos else None


def _info_file(folder: Path) -> Path | None:
    return next((path for path in folder.iterdir() if path.name.lower() == INFO), None)


def _entries(folder: Path) -> dict[str, str]:
    """What seqinfo.ini has under [Sequence], whatever the letter case of its name, section and keys."""
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=(";", "#"))
    try:
        if path := _info_file(folder):
            parser.read_string("\n".join(line.strip() for line in read_text(path).split("\n")), str(path))
    except configparser.Error as error:
        raise InputError(" ".join(str(error).split())) from None
    return {key: value for name in parser if name.lower() == "sequence" for key, value in parser[name].items()}


def read_video_info(folder: Path) -> Video | None:
    """The sequence's seqinfo.ini, if it has one."""
    if (path := _info_file(folder)) is None:
        return None
    entries = _entries(folder)

    def number(key: str, low: float, high: float) -> float:
        if key.lower() not in entries:
            raise InputError(f"{path} has no {key} under [Sequence]")
        try:
            value = float(entries[key.lower()].strip("\"'").replace(",", "." if key == "frameRate" else "?"))
        except ValueError:
            raise InputError(f"{path}: {key} is {entries[key.lower()]!r}, which is not a number") from None
        if not low <= value <= high:
            raise InputError(f"{path}: {key} is {value:g}, outside the limits of {low:,} to {high:,}")
        return value

    width, height = (int(number(key, 1, MAX_IMAGE_SIDE)) for key in ("imWidth", "imHeight"))
    return Video(width, height, number("frameRate", MIN_FPS, MAX_FPS), int(number("seqLength", 1, MAX_FRAMES)))


def write_sequence(folder: Path, sequence: Sequence) -> None:
    video = sequence.video
    write_detections(folder / DETECTIONS, sequence.detections, sequence.first_frame)
    if sequence.names:
        write_text(folder / CLASS_NAMES, names_as_text(sequence.names))
    else:
        (folder / CLASS_NAMES).unlink(missing_ok=True)  # those of the detections that were there before
    write_text(
        folder / INFO,
        f"[Sequence]\nname={' '.join(sequence.name.split())}\nimDir={IMAGES}\nframeRate={video.fps:.10g}\n"
        f"seqLength={video.length}\nimWidth={video.width}\nimHeight={video.height}\nimExt=.jpg\n",
    )
