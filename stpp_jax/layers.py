"""What all the networks are built from."""

from typing import Any

import jax
from flax import linen as nn

from stpp_jax.checkpoints.model import Params


def forward(network: nn.Module, params: Params, *inputs: Any, **named: Any) -> Any:
    """A network as a pure function. Float32 stays float32, where a GPU or TPU would round it off by default."""
    with jax.default_matmul_precision("highest"):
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
