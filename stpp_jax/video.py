"""From a video alone to tracks."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from stpp_jax import runtime
from stpp_jax.checkpoints.model import Model
from stpp_jax.commands.track import TrackJob, tracks_of
from stpp_jax.inputs import ListedDetections
from stpp_jax.vision.detectors import BUILT_IN, Detector
from tracking.errors import InputError
from tracking.io.footage import Frames, own_times
from tracking.io.hints import Hints
from tracking.io.sequences import Sequence
from tracking.io.sources import frames_of
from tracking.table import Video
from tracking.threads import ahead

FEWEST_RUNS = 10  # of the detector, however short the video is
QUIET_SECONDS = 3.0  # before the progress shows
IN_A_LOG = {"bar_format": "{desc}: {percentage:.0f}%, {remaining} left\n", "mininterval": 20, "maxinterval": math.inf}


def track_video(
    video: str | Path,
    detector: str | Path | Callable[[np.ndarray], Any] = BUILT_IN,
    *,
    classes: str | Iterable[int | str] = (),
    detect_every: int | None = None,
    fps: float | None = None,
    filter: bool = True,
    checkpoint: str | Path | Model = "shipped",
    class_agnostic: bool = False,
    device: str | None = "cpu",
    **options: Any,
) -> list[np.ndarray]:
    """Detects and tracks a whole video, looking both ways in time. It writes no file.

    Args:
        video: A video file, or a folder of numbered images.
        detector: A `Detector`, or what one is made from, such as any function from a BGR picture to its detections.
        classes: Those to keep, as for `Detector`.
        detect_every: The detector runs on every so-manieth frame, and the tracker fills in the others. By default the
            built-in one runs a few times a second, and any other on every frame.
        fps: For a folder of images.
        options: These and the other arguments are those of `Tracker`.

    Returns:
        For each frame, (M, 8) as from `track`. The index is that of the detection among those that were kept.
    """
    model = runtime.open_model(checkpoint, options, device).using(filter=filter)
    detector = Detector(detector, classes=classes)
    frames = frames_of(Path(video), Hints(fps=fps))
    found = dict(detect_frames(detector, frames, frames_to_detect(detector, frames.video, detect_every)))
    given = ListedDetections(detector.chosen(found[k]) if k in found else None for k in range(frames.video.length))
    sequence = Sequence(frames.path.name, frames.video, given.table, frames=frames if model.sees else None)
    tracks = tracks_of(model, sequence, own_times(frames.path, frames.video), TrackJob(class_agnostic=class_agnostic))
    return given.split(tracks, [tracks.ids, tracks.scores, tracks.classes])


def frames_to_detect(detector: Detector, video: Video, every: int | None = None) -> list[int]:
    """Every so-manieth, and the last, so that the tracks can reach the video's end."""
    if every is None:
        every = max(min(round(video.fps / detector.backend.rate), video.length // FEWEST_RUNS), 1)
    elif not isinstance(every, int | np.integer) or every < 1:
        raise InputError(f"detect_every must be a whole number from 1, and not {every!r}")
    return [*range(0, video.length - 1, every), video.length - 1]


def detect_frames(detector: Detector, frames: Frames, numbers: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Each of those frames, with its (N, 6) detections of every class. It shows the time left, even in a log."""
    style = {"leave": False} if sys.stderr.isatty() else IN_A_LOG
    bar = tqdm(numbers, f"Detecting in {frames.path}", unit="frame", delay=QUIET_SECONDS, **style)
    for number, picture in zip(bar, ahead(frames.read(numbers)), strict=True):
        yield number, detector.everything(picture)
