"""What a rating is, and acting on it. This module loads without JAX.

A rating is six numbers: the logits of being noisy and of being confusing, then a correction to the box, as
`tracking.geometry.boxes.offsets_between` measures it, in units of OFFSET_UNIT.
"""

import numpy as np

from stpp_jax.settings.process import ProcessSettings
from tracking.features import AXES
from tracking.geometry.boxes import corrected
from tracking.scores import chance
from tracking.table import BoxTable

RATING_NAMES = ("noisy_logit", "confusing_logit", *(f"correction_{axis}" for axis in AXES))
RATING_SIZE = len(RATING_NAMES)
NOISY, CONFUSING = 0, 1
EVENTS, OFFSETS = slice(0, 2), slice(2, 6)
OFFSET_UNIT = 0.1
LARGEST_OFFSET = 0.5


def apply_ratings(detections: BoxTable, settings: ProcessSettings) -> BoxTable:
    """The detections that are worth keeping, with `confusion` in place of their ratings, if they have any.

    `marked` corrects each box and scores it by its chance of being good. `ratio` only deletes.
    """
    if "ratings" not in detections:
        return detections.replace(confusion=np.zeros(len(detections)))
    events = chance(detections.ratings[:, EVENTS])
    table = detections.without("ratings", "causal_ratings", "verdicts")
    if settings.rating == "ratio":
        return table.replace(confusion=events[:, CONFUSING])[events.max(axis=1) <= settings.event_threshold]
    boxes = corrected(table.boxes, OFFSET_UNIT * detections.ratings[:, OFFSETS], LARGEST_OFFSET, table.boxes)
    table = table.replace(boxes=boxes, scores=1 - events[:, NOISY], confusion=events[:, CONFUSING])
    return table.where(table.scores >= settings.min_rating)
