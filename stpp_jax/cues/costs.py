"""The cues at work: what they add to the log odds of each candidate match comes off its cost."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from stpp_jax.checkpoints.model import Model, Params
from stpp_jax.cues.integrator import Integrator, read_cues
from stpp_jax.cues.kinds import cue_names
from stpp_jax.layers import forward
from stpp_jax.networks.batching import map_rows
from stpp_jax.settings import Settings
from tracking.association.histories import Encounters, Meeting
from tracking.errors import InputError

GATED = 1000.0  # the cost of a box that a cue bars
BLOCK_PAIRS = 64


def learned_costs(model: Model, names: tuple[str, ...]) -> Callable:
    """`Cues.learned` by the named cues."""
    params = {"cues": model.params("cues")} | model.params("integrator")  # which has its own, if it fine-tuned them
    program = functools.partial(_costs, model.settings, names, params)

    def costs(meeting: Meeting, _: np.ndarray, pairs: np.ndarray, gains: np.ndarray) -> np.ndarray:
        return map_rows(program, (gains, meeting.encounters(pairs)), BLOCK_PAIRS)

    return costs


@functools.partial(jax.jit, static_argnums=(0, 1))
def _costs(
    settings: Settings, names: tuple[str, ...], params: Params, pairs: tuple[jax.Array, Encounters]
) -> jax.Array:
    if unknown := {*names, *params["cues"]} - ({*cue_names()} & {*params["cues"]}):
        raise InputError(f"the checkpoint and this release do not both have the cue {', '.join(sorted(unknown))}")
    gains, encounters = pairs
    readings = read_cues(settings, params["cues"], encounters)  # XLA drops those whose values go unused

    def log_odds(heard: tuple[str, ...]) -> jax.Array:
        features = [
            each.features if name in heard else jnp.zeros_like(each.features) for name, each in readings.items()
        ]
        return forward(Integrator(), params["integrator"], features, gains, encounters.seconds[:, -1])[:, -1]

    gated = sum(readings[name].miss > 1 for name in names)
    return settings.cues.cue_weight * (log_odds(()) - log_odds(names)) + GATED * gated
