"""What all the networks are built from."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from flax import linen as nn

from stpp_jax.checkpoints.model import Params


def unrounded(function: Callable) -> Callable:
    """Its matrix products keep float32, where a GPU or TPU would round that off by default."""

    @functools.wraps(function)
    def run(*arguments: Any, **named: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return function(*arguments, **named)

    return run


@unrounded
def forward(network: nn.Module, params: Params, *inputs: Any, **named: Any) -> Any:
    """A network as a pure function."""
    return network.apply(params, *inputs, **named)


class MLP(nn.Module):
    """Dense layers of the given widths over the last axis. A `quiet` one starts out answering zero."""

    widths: tuple[int, ...]
    quiet: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for width in self.widths[:-1]:
            x = nn.relu(nn.Dense(width)(x))
        first_weights = nn.initializers.zeros if self.quiet else nn.initializers.lecun_normal()
        return nn.Dense(self.widths[-1], kernel_init=first_weights)(x)
