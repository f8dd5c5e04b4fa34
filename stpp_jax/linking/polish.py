"""The learned polish: which boxes of a track to keep, and where to put them."""

import jax
import numpy as np

from stpp_jax.batching import map_rows
from stpp_jax.checkpoints.model import Model
from stpp_jax.linking.networks import PolishNetwork
from stpp_jax.point_process.ratings import chance
from tracking.geometry.boxes import apply_offsets
from tracking.linking.context import Context
from tracking.linking.tracklets import Tracklets
from tracking.polish.proposals import propose
from tracking.table import BoxTable

_judge = jax.jit(PolishNetwork().apply)


def polish(model: Model, tracks: Tracklets, context: Context, certainty: np.ndarray) -> BoxTable:
    """The finished tracks in frame order. A box's score is its chance of being right."""
    certainty = np.pad(certainty, (0, len(context.detections) - len(certainty)), constant_values=1)  # for sightings
    table, features, opinions = propose(tracks, context, certainty)
    logits, offsets = map_rows(_judge, model.weights["polish"], features, opinions)
    table = table.replace(boxes=apply_offsets(table.boxes, offsets.clip(-1, 1)), scores=chance(logits))
    table = table.replace(sources=np.append(context.rated.detections.sources, -1)[table.sources])
    return table[table.scores > model.settings.linking.keep_chance]
