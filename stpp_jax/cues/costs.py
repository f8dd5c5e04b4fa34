"""The cues at work: what they add to the log odds of each candidate match comes off its cost."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from stpp_jax.batching import map_rows
from stpp_jax.checkpoints.model import Model, Params
from stpp_jax.cues.integrator import Integrator, read_cues
from stpp_jax.cues.kinds import cue_names
from stpp_jax.layers import forward
from stpp_jax.settings import Settings
from tracking.association.core import NO_COSTS, Associator, Frame
from tracking.association.histories import Encounters, Histories
from tracking.errors import InputError
from tracking.geometry.ground import Ground

ALLOWANCE = 8.0  # the cues are asked about pairs that the core would refuse by no more than this
GATED = 1000.0
BLOCK_PAIRS = 64


@functools.partial(jax.jit, static_argnums=(0, 1))
def _costs(
    settings: Settings, names: tuple[str, ...], params: Params, gains: jax.Array, *columns: jax.Array
) -> jax.Array:
    encounters = Encounters(*columns)
    readings = read_cues(settings, params["cues"], encounters)  # XLA drops those whose values go unused

    def odds(heard: tuple[str, ...]) -> jax.Array:
        features = [
            each.features if name in heard else jnp.zeros_like(each.features) for name, each in readings.items()
        ]
        return forward(Integrator(), params["integrator"], features, gains, encounters.seconds[:, -1])[:, -1]

    gated = sum(readings[name].miss > 1 for name in names)
    return settings.cues.cue_weight * (odds(()) - odds(names)) + GATED * gated


class MultiCue:
    """`Cues` for one associator."""

    def __init__(self, model: Model, names: tuple[str, ...], ground: Ground | None, device: jax.Device | None) -> None:
        # The integrator has its own copy of the cues if it has fine-tuned them.
        self.params = jax.device_put({"cues": model.weights["cues"]} | model.weights["integrator"], device)
        self.program = functools.partial(_costs, model.settings, names)
        self.histories = histories = Histories(model.settings.vision.look_size, ground)
        self.carry, self.arrays, self.restore = histories.carry, histories.arrays, histories.restore

    def costs(self, associator: Associator, frame: Frame) -> np.ndarray:
        self.boxes = self.histories.advance(frame)
        pairs, gains = associator.candidates(frame, ALLOWANCE)
        if not len(pairs):
            return NO_COSTS
        costs, encounters = np.zeros((associator.count, len(frame.boxes))), self.histories.encounters(pairs, self.boxes)
        costs[*pairs.T] = map_rows(self.program, self.params, gains, *encounters, block=BLOCK_PAIRS)
        return costs

    def update(self, tracks: np.ndarray, frame: Frame) -> None:
        self.histories.update(tracks, self.boxes, frame.dt)


def cues_of(
    model: Model, seeing: bool, ground: Ground | None = None, device: jax.Device | None = None
) -> MultiCue | None:
    """The cues that the settings ask for, if any. Appearance is among them only while the model is `seeing`."""
    names = tuple(model.settings.cues.names if seeing else model.settings.cues.blind_names)
    if not names or "integrator" not in model.weights:
        return None
    if unknown := (set(names) | set(model.weights["cues"])) - (set(cue_names()) & set(model.weights["cues"])):
        raise InputError(f"the checkpoint and this release do not both have the cue {', '.join(sorted(unknown))}")
    return MultiCue(model, names, ground, device)
