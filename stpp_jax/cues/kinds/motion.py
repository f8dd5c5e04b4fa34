"""Motion: an LSTM over the track's velocities, which also predicts the next one, and so gates the candidates."""

import jax.numpy as jnp
from flax import linen as nn

from stpp_jax.cues.kinds import Reading, read_history
from stpp_jax.settings import Settings
from tracking.association.histories import SPACING, Encounters

GATE, GATE_SPEED = 0.6, 1.0  # body heights from the prediction, and as many more for each second that has passed
REBOUND = 2.0  # and so many times the track's own speed, which lets it turn right round
SPEED_UNIT = 0.25  # body heights a second
DEPTH_DOUBT = 4.0  # on the ground, a distance along the line of sight is so much less sure than one across it


class Cue(nn.Module):
    settings: Settings

    @nn.compact
    def __call__(self, encounters: Encounters) -> Reading:
        seconds, on_ground = encounters.seconds[..., None], encounters.on_ground[:, None, None]
        steps = encounters.steps / (1 + on_ground * jnp.array([0, DEPTH_DOUBT - 1]))
        velocities = steps / jnp.maximum(seconds, self.settings.cues.shortest_step)
        columns = jnp.arcsinh(velocities / SPEED_UNIT), jnp.log1p(seconds / SPACING), on_ground + 0 * seconds
        features, state = read_history(self, jnp.concatenate(columns, axis=-1), self.settings.cues.cue_units)
        predicted = nn.Dense(2, kernel_init=nn.initializers.zeros)(state) * seconds[:, -1]
        distance = jnp.sqrt(jnp.square(steps[:, -1] - predicted).sum(axis=-1) + 1e-6)
        speed = jnp.linalg.norm(velocities[:, -2], axis=-1)
        reach = GATE + (GATE_SPEED + REBOUND * speed) * seconds[:, -1, 0]
        has_moved = seconds[:, -2, 0] > 0  # a track of one box could be going anywhere
        return Reading(features, has_moved * distance / reach)
