"""The one scoring network. Its parts differ only in their `Architecture` and their weights."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from stpp_jax.checkpoints.model import Architecture, Array, Model, Params
from stpp_jax.layers import MLP, forward
from stpp_jax.networks.batching import BLOCK_ROWS, map_rows
from stpp_jax.networks.recurrent import HistoryLSTM
from tracking.features import Features, feature_matrix

Inputs = tuple[Features, dict[str, np.ndarray]]  # the features, and `Scorer`'s other arguments by name


class Scorer(nn.Module):
    """From (..., F) raw features to the last hidden layer, and to (..., outputs): logits, and perhaps four offsets.

    Args:
        prior: An earlier answer, which this one amends.
        velocities: (..., sides, steps, D) for the LSTM, if it has one.
        opinions: (..., O, 4) offsets. The answer is then one logit and a blend of them, so no motion need be learned.
        noise: Added to the standardised features in training.
    """

    architecture: Architecture

    @nn.compact
    def __call__(
        self, features: Array, prior: Array = 0.0, velocities: Array = None, opinions: Array = None, noise: Array = 0.0
    ) -> tuple[jax.Array, jax.Array]:
        shape = self.architecture
        x = (features - jnp.array(shape.centres)) / jnp.array(shape.scales)
        x = jnp.where(jnp.isnan(x), 0, x).clip(-shape.limit, shape.limit) + noise
        if shape.lstm_units:
            sides, _ = HistoryLSTM(shape.lstm_units)(velocities)
            x = jnp.concatenate([x, sides[..., -1, :].sum(axis=-2)], axis=-1)
        hidden = nn.relu(MLP(shape.widths, name="hidden")(x))
        answer = nn.Dense(shape.outputs, kernel_init=nn.initializers.zeros, name="head")(hidden)
        if opinions is not None:
            shares = jnp.tanh(answer[..., 1:]).reshape(opinions.shape)
            answer = jnp.concatenate([answer[..., :1], (shares * opinions).sum(axis=-2)], axis=-1)
        return hidden, prior + answer


@functools.partial(jax.jit, static_argnums=(0, 1))
def _run(architecture: Architecture, with_hidden: bool, params: Params, inputs: dict[str, jax.Array]) -> Any:
    hidden, answer = forward(Scorer(architecture), params, **inputs)
    return (hidden, answer) if with_hidden else answer


def score(model: Model, part: str, inputs: Inputs, with_hidden: bool = False, block: int = BLOCK_ROWS) -> Any:
    """One part's answer for N rows, after its hidden layer if that is asked for."""
    program = functools.partial(_run, model.architectures[part], with_hidden, model.params(part))
    return map_rows(program, arguments_of(inputs, model.features(part)), block)


def arguments_of(inputs: Inputs, names: tuple[str, ...]) -> dict[str, np.ndarray]:
    features, others = inputs
    return others | {"features": feature_matrix(features, names)}
