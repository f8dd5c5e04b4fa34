"""Annotated video: the tracks, and if asked what the point process made of the detections."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from stpp_jax import step
from stpp_jax.checkpoints.model import Model
from stpp_jax.point_process.likelihood import event_probability
from stpp_jax.point_process.passes import intensity_maps
from stpp_jax.point_process.ratings import NOISY
from tracking.io import drawing
from tracking.io.sequences import Sequence
from tracking.io.videos import write_video
from tracking.scores import calibrate, chance, new_history
from tracking.table import BoxTable
from tracking.threads import ahead


class Noise(NamedTuple):
    """What to show of the point process."""

    detections: BoxTable  # those that it rated bad
    maps: Iterable[np.ndarray]  # for each frame, the (H, W) chance of a noisy event


def noise_chances(model: Model, sequence: Sequence) -> np.ndarray:
    """(N,) that each detection is noisy, from the boxes alone. It is empty if the model does not rate."""
    detections = calibrate(new_history(), sequence.detections)
    rated = step.rate(model, {}, detections, sequence.video, model.settings.process.backward)
    return chance(rated.ratings[:, NOISY]) if model.rates else np.empty(0)


def noise_maps(model: Model, sequence: Sequence) -> Iterable[np.ndarray]:
    if "process" not in model.weights:
        return itertools.repeat(np.zeros((1, 1)))
    chunks = intensity_maps(model, calibrate(new_history(), sequence.detections), sequence.video)
    return (each for chunk in chunks for each in np.asarray(event_probability(chunk, model.settings.process)))


def film(
    path: Path,
    sequence: Sequence,
    tracks: BoxTable,
    longest_side: int,
    noise: Noise | None = None,
    seconds: np.ndarray | None = None,
) -> None:
    """Draws on the sequence's frames, or on a plain ground if it has none. One picture is held at a time.

    `seconds` has each frame's time, where they are uneven.
    """
    video = sequence.video
    scale = min(longest_side / max(video[:2]), 1)
    size = max(round(scale * video.width), 2), max(round(scale * video.height), 2)

    def pictures() -> Iterator[np.ndarray]:
        frames = sequence.frames.read() if sequence.frames else itertools.repeat(None, video.length)
        maps = iter(noise.maps if noise else ())
        for number, frame in enumerate(frames):
            picture = drawing.canvas(frame, size)
            if noise:
                drawing.draw_intensity(picture, next(maps))
                bad = noise.detections.boxes[noise.detections.between(number, number + 1)]
                drawing.draw_boxes(picture, scale * bad, drawing.RED, 1)
            here = tracks[tracks.between(number, number + 1)]
            drawing.draw_tracks(picture, here.replace(boxes=scale * here.boxes), sequence.names)
            drawing.draw_text(picture, str(number + sequence.first_frame), (8, 22))
            yield picture

    bar = tqdm(ahead(pictures()), path.name, video.length, unit="frame", disable=None, leave=False)
    write_video(path, bar, size, video.fps, seconds)
