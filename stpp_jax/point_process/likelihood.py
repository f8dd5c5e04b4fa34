"""From features to an intensity, from an intensity to a probability, and the losses of an intensity map."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from stpp_jax.checkpoints.model import Array
from stpp_jax.settings.process import ProcessSettings

TINY = 1e-6
RELU_BIAS = 1e-3

ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "softplus": jax.nn.softplus,
    "elu": lambda x: jax.nn.elu(x) + 1,
    "biased_relu": lambda x: jax.nn.relu(x) + RELU_BIAS,
    "sigmoid": jax.nn.sigmoid,
}


@jax.jit
def log_likelihood(intensity: jax.Array, events: jax.Array) -> jax.Array:
    """Eq. 11 for each cell, where `events` is the share of it that has events. It is highest where λ = p."""
    return events * jnp.log(intensity + TINY) - intensity


@jax.jit
def paper_log_likelihood(intensity: jax.Array, events: jax.Array) -> jax.Array:
    """Eq. 12 for each cell: the integral leaves out the events. It is highest where λ = p / (1 − p)."""
    return events * jnp.log(intensity + TINY) - (1 - events) * intensity


def event_probability(intensity: Array, settings: ProcessSettings) -> jax.Array:
    """The chance of an event, given what the loss makes the intensity stand for: odds, or a probability."""
    odds = settings.loss == "paper_likelihood" or (
        settings.loss == "cross_entropy" and settings.activation != "sigmoid"
    )
    return intensity / (1 + intensity) if odds else jnp.minimum(intensity, 1.0)


def map_loss(intensity: jax.Array, events: jax.Array, settings: ProcessSettings) -> jax.Array:
    """The loss of each cell."""
    if settings.loss == "likelihood":
        return -log_likelihood(intensity, events)
    if settings.loss == "paper_likelihood":
        return -paper_log_likelihood(intensity, events)
    if settings.loss == "squared_error":
        return (intensity - events) ** 2
    chance = event_probability(intensity, settings)
    return -events * jnp.log(chance + TINY) - (1 - events) * jnp.log(1 - chance + TINY)
