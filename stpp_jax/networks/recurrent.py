"""The LSTMs that read a short history."""

import jax
import jax.numpy as jnp
from flax import linen as nn

from stpp_jax.layers import MLP

ANSWER_SIZE = 8
WIDEST_COMPARISON = 32


def lstm(inputs: jax.Array, units: int) -> jax.Array:
    """(steps, B, units) hidden states for (steps, B, D) inputs. Its parameters join the calling module."""
    cell, states = nn.OptimizedLSTMCell(units, name="lstm"), []
    carry = (jnp.zeros((inputs.shape[1], units)),) * 2
    for step in inputs:  # a few steps are quicker unrolled than scanned
        carry, hidden = cell(carry, step)
        states.append(hidden)
    return jnp.stack(states)


class HistoryLSTM(nn.Module):
    """Does the last of (..., steps + 1, D) values carry on from the ones before it? The multi-cue paper's Figure 3.

    Returns (..., answers, ANSWER_SIZE), one answer for each of the latest steps, and the last (..., units) state.
    """

    units: int
    answers: int = 1

    @nn.compact
    def __call__(self, values: jax.Array) -> tuple[jax.Array, jax.Array]:
        *batch, steps, size = values.shape
        values = values.reshape(-1, steps, size).swapaxes(0, 1)
        hidden = lstm(values[:-1], self.units)[-self.answers :]
        candidate = jnp.broadcast_to(nn.tanh(nn.Dense(self.units)(values[-1])), hidden.shape)
        compare = MLP((min(self.units, WIDEST_COMPARISON), ANSWER_SIZE))
        features = compare(jnp.concatenate([hidden, candidate], axis=-1))
        return features.swapaxes(0, 1).reshape(*batch, self.answers, -1), hidden[-1].reshape(*batch, -1)
