"""How well a model that runs on its own predictions finds the noisy detections."""

import jax
import numpy as np

from stpp_jax.batching import capacity_for, frame_slots, scattered
from stpp_jax.checkpoints.model import Model
from stpp_jax.point_process.passes import intensity_maps, rate, unit_boxes
from stpp_jax.point_process.ratings import NOISY
from stpp_jax.training.examples import Example, Labels, label
from stpp_jax.training.process_task import event_maps
from tracking.metrics.precision import average_precision

Verdicts = np.ndarray  # (n, 2): the truth, and how the model rated it
MAP_STRIDE = 5

_event_maps = jax.jit(event_maps, static_argnums=2)


def box_verdicts(model: Model, example: Example, offline: bool = False) -> Verdicts:
    """For each detection that is not on a distractor, rated from the past or, `offline`, from both sides."""
    detections, video, labels = example.detections, example.video, label(example, model.settings.training.noisy_rule)
    ratings = rate(model._replace(settings=model.settings.changed(backward=offline)), detections, video)
    return np.column_stack([labels.events[:, NOISY], ratings[:, NOISY]])[labels.weight > 0]


def cell_verdicts(model: Model, example: Example) -> Verdicts:
    """For each cell of the first intensity map, in every MAP_STRIDE-th frame."""
    detections, video, labels = example.detections, example.video, label(example, model.settings.training.noisy_rule)
    intensity = np.concatenate(list(intensity_maps(model, detections, video)))[::MAP_STRIDE]
    rows = detections.frames % MAP_STRIDE == 0
    where = detections.frames[rows] // MAP_STRIDE, frame_slots(detections.frames[rows])
    columns = unit_boxes(detections.boxes, video.width, video.height), *labels
    boxes, *rest = (
        scattered(column[rows], where, (len(intensity), capacity_for(where[1].max(initial=0) + 1)))
        for column in columns
    )
    events, weight = jax.device_get(_event_maps(boxes, Labels(*rest), model.settings.process))
    return np.stack([events[..., NOISY], intensity], axis=-1)[weight[..., 0] > 0.5]


def precision_of(verdicts: list[Verdicts]) -> float:
    """The AP of several sequences' verdicts together."""
    return average_precision(*np.concatenate(verdicts).T)
