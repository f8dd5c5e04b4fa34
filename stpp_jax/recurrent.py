"""The LSTMs that read a short history."""

import jax
import jax.numpy as jnp
from flax import linen as nn

from stpp_jax.layers import MLP
from stpp_jax.point_process.convlstm import update_memory

SEQUEL_FEATURES = 8


def lstm(inputs: jax.Array, units: int) -> jax.Array:
    """(steps, B, units) hidden states for (steps, B, D) inputs. Its parameters join the calling module."""
    read, recall = nn.Dense(4 * units), nn.Dense(4 * units, use_bias=False)
    states = [(jnp.zeros((inputs.shape[1], units)),) * 2]
    for step in inputs:
        states.append(update_memory(read(step) + recall(states[-1][0]), states[-1][1]))
    return jnp.stack([hidden for hidden, _ in states[1:]])


class Sequel(nn.Module):
    """Does the last of (..., steps + 1, D) values carry on from the ones before it? The multi-cue paper's Figure 3.

    Returns (..., answers, SEQUEL_FEATURES), one answer for each of the latest steps, and the last (..., units) state.
    """

    units: int
    answers: int = 1

    @nn.compact
    def __call__(self, values: jax.Array) -> tuple[jax.Array, jax.Array]:
        *batch, steps, size = values.shape
        values = values.reshape(-1, steps, size).swapaxes(0, 1)
        hidden = lstm(values[:-1], self.units)[-self.answers :]
        candidate = jnp.broadcast_to(nn.tanh(nn.Dense(self.units)(values[-1])), hidden.shape)
        features = MLP((min(self.units, 32), SEQUEL_FEATURES))(jnp.concatenate([hidden, candidate], axis=-1))
        return features.swapaxes(0, 1).reshape(*batch, self.answers, -1), hidden[-1].reshape(*batch, -1)
