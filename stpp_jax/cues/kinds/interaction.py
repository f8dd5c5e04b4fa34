"""Interaction: an LSTM over where the track's neighbours have stood. People who walk together stay together."""

import jax.numpy as jnp
from flax import linen as nn

from stpp_jax.cues.kinds import Reading, read_history
from stpp_jax.settings import Settings
from tracking.association.histories import Encounters


class Cue(nn.Module):
    settings: Settings

    @nn.compact
    def __call__(self, encounters: Encounters) -> Reading:
        grids = jnp.concatenate([2 * jnp.tanh(encounters.crowds), jnp.log1p(encounters.seconds)[..., None]], axis=-1)
        return Reading(read_history(self, grids, max(self.settings.cues.cue_units // 4, 1))[0])
