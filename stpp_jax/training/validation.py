"""How well a model that runs on its own predictions finds the noisy detections."""

import jax
import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.networks.batching import capacity_for, frame_slots, scattered
from stpp_jax.point_process.passes import intensity_maps, predict, unit_boxes
from stpp_jax.point_process.ratings import NOISY
from stpp_jax.training.examples import Example
from stpp_jax.training.labels import Labels, label_detections
from stpp_jax.training.process_task import event_maps
from tracking.metrics.precision import average_precision
from tracking.scores import calibrate, new_history

Verdicts = np.ndarray  # (n, 2): the truth, and how the model rated it
MAP_STRIDE = 5

_event_maps = jax.jit(event_maps, static_argnums=2)


def verdicts_of(labels: Labels, ratings: np.ndarray) -> Verdicts:
    """For each detection that is not on a distractor."""
    return np.column_stack([labels.events[:, NOISY], ratings[:, NOISY]])[labels.weight > 0]


def box_verdicts(model: Model, example: Example) -> Verdicts:
    """Rated from the past alone."""
    labels = label_detections(example.detections, example.truth, model.settings.training.noisy_rule)
    return verdicts_of(labels, predict(model, {}, calibrate(new_history(), example.detections), example.video))


def cell_verdicts(model: Model, example: Example) -> Verdicts:
    """For each cell of the first intensity map, in every MAP_STRIDE-th frame."""
    detections, video = calibrate(new_history(), example.detections), example.video
    labels = label_detections(detections, example.truth, model.settings.training.noisy_rule)
    intensity = np.concatenate(list(intensity_maps(model, detections, video)))[::MAP_STRIDE]
    rows = detections.frames % MAP_STRIDE == 0
    where = detections.frames[rows] // MAP_STRIDE, frame_slots(detections.frames[rows])
    shape = len(intensity), capacity_for(where[1].max(initial=0) + 1)
    columns = unit_boxes(detections.boxes, video.width, video.height), labels
    boxes, labels = jax.tree.map(lambda column: scattered(column[rows], where, shape), columns)
    events, weight = jax.device_get(_event_maps(boxes, labels, model.settings.process))
    return np.stack([events[..., NOISY], intensity], axis=-1)[weight[..., 0] > 0.5]


def precision_of(verdicts: list[Verdicts]) -> float:
    """The AP of several sequences' verdicts together."""
    return average_precision(*np.concatenate(verdicts).T)
