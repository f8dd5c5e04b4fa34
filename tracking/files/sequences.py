"""Sequence folders as MOTChallenge lays them out: det/det.txt, and perhaps seqinfo.ini, frames and gt/gt.txt."""

import configparser
import os
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracking.errors import InputError
from tracking.files import mot
from tracking.files.atomic import write_text
from tracking.files.footage import IMAGE_SUFFIXES, VIDEO_SUFFIXES, Frames, describe_footage, files_of
from tracking.files.numbers import read_text
from tracking.limits import MAX_FPS, MAX_FRAMES, MAX_IMAGE_SIDE, MIN_FPS
from tracking.table import BoxTable, Video, checked_video

DETECTIONS = "det/det.txt"
GROUND_TRUTH = "gt/gt.txt"
INFO = "seqinfo.ini"
IMAGES = "img1"
USUAL_FPS = 30.0


class Sequence(NamedTuple):
    """One video's detections. `first_frame` is the number that its files give to frame 0."""

    name: str
    video: Video
    detections: BoxTable
    first_frame: int = 1
    frames: Frames | None = None


class Hints(NamedTuple):
    """What the user says of the input."""

    frames: bool = True  # whether to use them
    fps: float | None = None
    image_size: tuple[int, int] | None = None
    classes: tuple[int, ...] | None = None  # to keep
    every: int | None = None  # the detections' frames are every so-manieth of the video's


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
    if (video := read_video_info(folder)) is None:
        detections, first_frame = mot.read_detections(folder / DETECTIONS, MAX_FRAMES, hints.classes)
        return sequence_of(name_of(folder), f"{folder}, which has no {INFO},", detections, first_frame, footage, hints)
    if hints.fps or hints.image_size or hints.every:
        raise InputError(f"{folder} has a {INFO}: change that, in place of --fps, --image_size or --every")
    detections, first_frame = mot.read_detections(folder / DETECTIONS, video.length, hints.classes)
    return Sequence(name_of(folder), video, detections, first_frame, Frames(footage, video) if footage else None)


def read_truth(folder: Path, sequence: Sequence) -> BoxTable:
    """The ground truth, on the detections' clock. Either file may start later than frame 0 and yet count from it."""
    known = _info_file(folder) or sequence.frames
    truth, first_frame = mot.read_ground_truth(folder / GROUND_TRUTH, sequence.video.length if known else MAX_FRAMES)
    return truth.replace(frames=truth.frames + first_frame - sequence.first_frame)


def sequence_of(
    name: str, origin: str, detections: BoxTable, first_frame: int, footage: Path | None, hints: Hints
) -> Sequence:
    """Detections whose video is known only by its `footage`, by the hints, or not at all. Messages name `origin`."""
    used, every = int(detections.frames.max(initial=0)) + 1, hints.every or 1
    filmed = footage and describe_footage(footage)
    size, fps = (
        hints.image_size or (filmed and filmed[:2]),
        (filmed.fps if filmed and filmed.fps else None) if hints.fps is None else hints.fps,
    )
    if fps is None and len(detections):
        warnings.warn(f"{origin} does not give the frame rate: taking {USUAL_FPS:g} (see --fps)", stacklevel=2)
    if not size:
        size = np.ceil(detections.boxes[:, 2:].max(axis=0, initial=1)).clip(max=MAX_IMAGE_SIDE).astype(int).tolist()
        if len(detections):
            warnings.warn(
                f"{origin} does not give the image's size: taking {size[0]}×{size[1]} (see --image_size)", stacklevel=2
            )
    video = checked_video(size, (USUAL_FPS if fps is None else fps) / every, filmed.length // every if filmed else used)
    if filmed and hints.image_size and filmed[:2] != video[:2]:
        raise InputError(f"{footage} is {filmed.width}×{filmed.height} pixels, and not {video.width}×{video.height}")
    if filmed or hints.image_size:
        _check_size(origin, detections, video, str(footage or "--image_size"))
    if filmed and used > video.length:
        raise InputError(f"{origin} reaches frame {used - 1 + first_frame:,}, but {footage} has only {video.length:,}")
    if filmed and len(detections) and 2 * used <= video.length + 1 and not hints.every:
        raise InputError(
            f"{origin} ends at frame {used - 1 + first_frame:,}, but {footage} has {video.length:,}: pass --every=N "
            "if the detector skipped frames and numbered the rest in turn, or --every=1 if it saw nothing later"
        )
    frames = Frames(footage, video, every) if footage and hints.frames else None
    return Sequence(name, video, detections, first_frame, frames)


def _check_size(origin: str, detections: BoxTable, video: Video, source: str) -> None:
    centres, size = (detections.boxes[:, :2] + detections.boxes[:, 2:]) / 2, f"{video.width}×{video.height}"
    if (outside := (centres > video[:2]).any(axis=1).sum()) > 0.1 * len(centres):
        raise InputError(
            f"{origin} has {outside:,} boxes outside the {size} pixels of {source}: are they for another size?"
        )
    if len(centres) > 100 and (detections.boxes[:, 2:] < 0.55 * np.array(video[:2])).all():
        warnings.warn(
            f"{origin} uses only a corner of the {size} pixels of {source}: is it for another size?", stacklevel=2
        )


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
    mot.write_boxes(folder / DETECTIONS, sequence.detections, sequence.first_frame)
    write_text(
        folder / INFO,
        f"[Sequence]\nname={' '.join(sequence.name.split())}\nimDir={IMAGES}\nframeRate={video.fps:.10g}\n"
        f"seqLength={video.length}\nimWidth={video.width}\nimHeight={video.height}\nimExt=.jpg\n",
    )
