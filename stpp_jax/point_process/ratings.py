"""What a rating is, and acting on it. This module loads without JAX.

A rating is six numbers: the logits of being noisy and of being confusing, then a correction to the box, as
`tracking.geometry.boxes.offsets_between` measures it, in units of OFFSET_UNIT.
"""

import numpy as np

from stpp_jax.settings import ProcessSettings
from tracking.geometry.boxes import apply_offsets
from tracking.scores import unrated_trust

NOISY, CONFUSING = 0, 1
EVENTS, OFFSETS = slice(0, 2), slice(2, 6)
RATING_SIZE = 6
OFFSET_UNIT = 0.1
LARGEST_OFFSET = 0.5


def chance(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits.astype(np.float64) / 2)


def trust_in(ratings: np.ndarray | None, levels: np.ndarray) -> np.ndarray:
    """(N,): the chance that each box is good, or without ratings what its level from 0 to 1 suggests."""
    return unrated_trust(levels) if ratings is None else chance(-ratings[:, NOISY])


def cleaned(
    boxes: np.ndarray, scores: np.ndarray, ratings: np.ndarray, settings: ProcessSettings
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Acts on (N, RATING_SIZE) ratings. Returns (N, 4) boxes, (N,) scores and the (N,) mask of those to keep.

    `marked` corrects each box and scores it by its chance of being good. `ratio` only deletes.
    """
    if settings.rating == "ratio":
        return boxes, scores, chance(ratings[:, EVENTS]).max(axis=1) <= settings.event_threshold
    scores, offsets = chance(-ratings[:, NOISY]), OFFSET_UNIT * ratings[:, OFFSETS].astype(np.float64)
    return apply_offsets(boxes, offsets.clip(-LARGEST_OFFSET, LARGEST_OFFSET)), scores, scores >= settings.min_rating
