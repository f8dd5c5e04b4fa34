"""Acting on the second look: it amends the ratings of detections, and finds the people whom the detector has lost."""

import jax
import numpy as np
from flax import linen as nn

from stpp_jax.batching import BLOCK_ROWS, map_rows
from stpp_jax.checkpoints.model import Model
from stpp_jax.layers import MLP
from stpp_jax.point_process.ratings import OFFSET_UNIT, RATING_SIZE
from stpp_jax.vision.crops import crops
from stpp_jax.vision.eyes import Eyes
from stpp_jax.vision.networks import CORRECTION, PERSON
from stpp_jax.vision.standards import LOOKED, Standards
from tracking.association.sightings import Seen
from tracking.geometry.boxes import apply_offsets

# The log odds of a sighting whose verdict is that of a usual trusted box, and what each deviation from that adds.
USUAL_MERIT, MERIT_WEIGHT = 1.5, 1.5


class RatingAmender(nn.Module):
    """From `amendment_inputs` to what is added to a rating."""

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        return MLP((48, RATING_SIZE), quiet=True)(inputs)


_amend = jax.jit(RatingAmender().apply)


def amendment_inputs(ratings: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
    """For (N, RATING_SIZE) ratings and (N, STANDARD_SIZE) standard verdicts."""
    return np.hstack([ratings[:, :2] / 2 + (1, 2), 2 * ratings[:, 2:], 1.5 * verdicts[:, :LOOKED]])


class SecondOpinion:
    """The second look on one video, whose standards it learns as it goes."""

    def __init__(self, model: Model, width: int, device: jax.Device | None = None) -> None:
        self.eyes, self.standards, self.width = Eyes(model, device), Standards(), width
        wanted = model.settings.vision.second_look and model.settings.process.rating == "marked"
        self.params = jax.device_put(model.weights.get("second_rating"), device) if wanted else None

    def amended(self, ratings: np.ndarray, verdicts: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """(N, RATING_SIZE) ratings in the light of (N, VERDICT_SIZE) verdicts, which are zero where there are none."""
        if self.params is None:
            return ratings
        verdicts = self.standards.apply(verdicts, classes)
        block = 64 if len(ratings) < BLOCK_ROWS else BLOCK_ROWS
        changes = map_rows(_amend, self.params, amendment_inputs(ratings, verdicts), block=block)
        return ratings + changes * verdicts[:, LOOKED, None]

    def look(self, picture: np.ndarray, boxes: np.ndarray, classes: np.ndarray) -> Seen:
        """A `Look`, once the picture is given. That may be smaller than the video."""
        pixels = crops(picture, boxes * (picture.shape[1] / self.width), self.eyes.settings.crop_height)
        verdicts, looks = self.eyes.look(pixels)
        verdicts = self.standards.apply(verdicts, classes).astype(np.float64)
        boxes = apply_offsets(boxes, OFFSET_UNIT * verdicts[:, CORRECTION])
        return Seen(boxes, USUAL_MERIT + MERIT_WEIGHT * verdicts[:, PERSON], looks)
