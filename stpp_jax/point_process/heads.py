"""The network that rates one box at a time."""

import jax
import jax.numpy as jnp
from flax import linen as nn

from stpp_jax.checkpoints.model import Params
from stpp_jax.layers import MLP, forward
from stpp_jax.marks.columns import IN_FRAME
from stpp_jax.point_process.ratings import RATING_SIZE
from stpp_jax.settings import ProcessSettings

EMBEDDING_SIZE = 48
# Both kinds of event are rare, and training is quicker if it need not find that out.
BASE_RATING = (-2.0, -5.0, 0.0, 0.0, 0.0, 0.0)


class MarkNetwork(nn.Module):
    """From (..., MARK_COUNT) marks to an embedding of the box and its rating by marks alone."""

    history: bool = True

    @nn.compact
    def __call__(self, marks: jax.Array) -> tuple[jax.Array, jax.Array]:
        embedding = nn.relu(MLP((96, EMBEDDING_SIZE))(marks if self.history else marks * IN_FRAME))
        return embedding, MLP((RATING_SIZE,), quiet=True)(embedding) + jnp.array(BASE_RATING)


def embed(settings: ProcessSettings, params: Params, marks: jax.Array) -> tuple[jax.Array, jax.Array]:
    """`MarkNetwork` as the settings have it. Without marks, both results are empty."""
    if settings.marks == "none":
        return marks[..., :0], marks[..., :0]
    return forward(MarkNetwork(settings.marks == "history"), params, marks)
