"""How well a model finds the noisy detections."""

from typing import NamedTuple

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.point_process import grid, passes, scans
from stpp_jax.point_process.ratings import NOISY
from stpp_jax.training.examples import Example
from stpp_jax.training.labels import Labels, label_detections
from tracking.metrics.precision import average_precision
from tracking.scores import calibrate, new_history
from tracking.table import BoxTable, Video

Verdicts = np.ndarray  # (n, 2): the truth, and how the model rated it


class Pass(NamedTuple):
    """What the frame-by-frame process made of a sequence."""

    ratings: np.ndarray  # (N, RATING_SIZE)
    cells: Verdicts  # for those that lie mostly within detections: the share that is noisy, and the intensity


def verdicts_of(labels: Labels, ratings: np.ndarray) -> Verdicts:
    """For each detection that is not on a distractor."""
    return np.column_stack([labels.events[:, NOISY], ratings[:, NOISY]])[labels.weight > 0]


def box_verdicts(model: Model, example: Example) -> Verdicts:
    """Rated from the past alone, and by expected events: a draw would only blur the ranking."""
    labels = label_detections(example.detections, example.truth, model.settings.training.noisy_rule)
    model = model.using(settings=model.settings.changed(sample_events=False))
    rated = passes.rated(model, {}, calibrate(new_history(), example.detections), example.video)
    return verdicts_of(labels, rated.ratings)


def process_pass(model: Model, detections: BoxTable, video: Video, labels: Labels, forced: bool = False) -> Pass:
    """For calibrated detections. If `forced`, the event stream reads the true events of the earlier frames.

    The cells are those of each chunk's last frame.
    """
    marks = passes.marks_of(model, {}, model.features("marks"), detections, video)
    boxes = scans.unit_boxes(detections.boxes, video.width, video.height)
    kinds = np.column_stack([labels.weight, labels.events[:, NOISY]])
    chunks = scans.chunks(model, {}, marks, detections, video, labels.events if forced else None)
    ratings, cells = [], []
    for chunk, (maps, rating) in enumerate(chunks):
        frame = min((chunk + 1) * scans.CHUNK_FRAMES, video.length) - 1
        intensity = np.asarray(maps)[frame % scans.CHUNK_FRAMES, 0, ..., NOISY]
        rows = detections.between(frame, frame + 1)
        coverage = grid.cover(boxes[None, rows], *intensity.shape)
        detected, noisy = np.moveaxis(grid.mask(coverage, kinds[None, rows])[0], -1, 0)
        inside = detected > 0.5
        cells.append(np.column_stack([noisy[inside] / detected[inside], intensity[inside]]))
        ratings.append(rating)
    return Pass(np.concatenate(ratings), np.concatenate(cells))


def precision_of(verdicts: list[Verdicts]) -> float:
    """The AP of several sequences' verdicts together."""
    return average_precision(*np.concatenate(verdicts).T)
