"""Integration: an LSTM over the cues' features, whose score weights the frame-to-frame matching."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from stpp_jax.checkpoints.model import Params
from stpp_jax.cues.kinds import Reading, cue_called
from stpp_jax.layers import MLP, forward
from stpp_jax.networks.layers import lstm, new_lstm
from stpp_jax.settings import Settings
from tracking.association.histories import Encounters

UNITS = 24
GAIN_UNIT, SHORTEST_GAP = 5.0, 0.03  # the core's gain and the gap's seconds come to about unit size by these
ANSWER_UNIT, GAIN_SHARE = 3.0, 0.5  # the log odds start out as that share of the gain


def read_cues(settings: Settings, params: Params, encounters: Encounters) -> dict[str, Reading]:
    """The reading of each cue that `params` has."""
    return {name: forward(cue_called(name, settings), params[name]["cue"], encounters) for name in sorted(params)}


class Integrator(nn.Module):
    """(P, STEPS) log odds that a track and a box belong together, from each cue's features and the core's (P,) gain.

    A cue that is switched off has zeros. Cues are dropped at random in training, so any choice of them works.
    """

    @nn.compact
    def __call__(self, features: list[jax.Array], gains: jax.Array, seconds: jax.Array) -> jax.Array:
        core = jnp.stack([gains / GAIN_UNIT, jnp.log(seconds + SHORTEST_GAP) / 2 + 1], axis=-1)
        steps = jnp.concatenate([*features, core[:, None].repeat(features[0].shape[1], axis=1)], axis=-1)
        cell = self.param("lstm", lambda _: new_lstm(np.random.default_rng(0), steps.shape[-1], UNITS))
        answers = MLP((UNITS, 1), quiet=True)(jnp.stack(lstm(cell, steps.swapaxes(0, 1))))
        return ANSWER_UNIT * answers[..., 0].T + GAIN_SHARE * gains[:, None]
