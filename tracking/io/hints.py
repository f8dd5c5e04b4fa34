"""Working out the video behind detections that have no seqinfo.ini: from its footage, the user's word, or the boxes."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracking.errors import InputError
from tracking.io.footage import describe_footage
from tracking.limits import MAX_IMAGE_SIDE
from tracking.table import BoxTable, Video, checked_video

USUAL_FPS = 30.0


class Hints(NamedTuple):
    """What the user says of the input."""

    frames: bool = True  # whether to use them
    fps: float | None = None
    image_size: tuple[int, int] | None = None
    classes: tuple[int | str, ...] | None = None  # to keep, by number or by name
    every: int | None = None  # n, if the detections' frame k is the video's frame k n
    columns: tuple[str, ...] = ()  # of a table: names in their order, or pairs such as score=certainty
    class_names: dict[int, str] | None = None


def size_behind(footage: Path | None, hints: Hints) -> tuple[int, int] | None:
    """The image's width and height, if the user or the footage gives them."""
    if hints.image_size:
        return checked_video(hints.image_size, USUAL_FPS)[:2]
    return describe_footage(footage)[:2] if footage else None


def video_behind(detections: BoxTable, origin: str, footage: Path | None, hints: Hints) -> Video:
    """Messages call the detections `origin`."""
    filmed, every = describe_footage(footage) if footage else None, hints.every or 1
    size, fps, length = hints.image_size, hints.fps, int(detections.frames.max(initial=0)) + 1
    if filmed:
        if size and size != filmed[:2]:
            raise InputError(f"{footage} is {filmed.width}×{filmed.height} pixels, and not as --image_size has it")
        _check_length(length, filmed.length // every, origin, footage, sure=bool(hints.every) or not len(detections))
        size, fps, length = filmed[:2], (filmed.fps or None) if fps is None else fps, filmed.length // every
    assumed = []
    if fps is None:
        fps = USUAL_FPS
        assumed.append(f"--fps={fps:g}")
    if size is None:
        size = np.ceil(detections.boxes[:, 2:].max(axis=0, initial=1)).clip(max=MAX_IMAGE_SIDE).astype(int).tolist()
        assumed.append(f"--image_size={size[0]}x{size[1]}")
    video = checked_video(size, fps / every, length)
    _check_size(detections, video, origin, str(footage or "--image_size") if filmed or hints.image_size else None)
    if assumed and len(detections):
        warnings.warn(f"{origin} does not say what the video is like: taking {' '.join(assumed)}", stacklevel=1)
    return video


def _check_length(used: int, length: int, origin: str, footage: Path | None, sure: bool) -> None:
    if used > length:
        raise InputError(f"{origin} spans {used:,} frames, but {footage} has only {length:,} for them")
    if 2 * used <= length + 1 and length > 1 and not sure:
        raise InputError(
            f"{origin} spans {used:,} frames, but {footage} has {length:,}: pass --every=N if the detector skipped "
            "frames and numbered the rest in turn, or --every=1 if it saw nothing later"
        )


def _check_size(detections: BoxTable, video: Video, origin: str, source: str | None) -> None:
    """`source` is what gave the size, unless the boxes themselves did."""
    centres = (detections.boxes[:, :2] + detections.boxes[:, 2:]) / 2
    image = f"the {video.width}×{video.height} pixels of {source}: is it for another size?"
    if source and (outside := (centres > video[:2]).any(axis=1).sum()) > 0.1 * len(centres):
        raise InputError(f"{origin} has {outside:,} boxes outside {image}")
    if source and len(centres) > 100 and (detections.boxes[:, 2:] < 0.55 * np.array(video[:2])).all():
        warnings.warn(f"{origin} uses only a corner of {image}", stacklevel=1)
