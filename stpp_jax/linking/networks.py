"""The networks that score links between tracklets, and that polish the finished tracks."""

import jax
import jax.numpy as jnp
from flax import linen as nn

from stpp_jax.layers import MLP
from stpp_jax.recurrent import Sequel

PAIR_EMBEDDING_SIZE = 24


class PairNetwork(nn.Module):
    """From one pair's `Evidence` to an embedding and the logit that both tracklets are the same object.

    With no `motion_units`, the straight lines in the features are the only prior on motion.
    """

    motion_units: int

    @nn.compact
    def __call__(self, features: jax.Array, velocities: jax.Array) -> tuple[jax.Array, jax.Array]:
        if self.motion_units:
            motion = Sequel(self.motion_units)(velocities)[0][..., 0, :]
            features = jnp.concatenate([features, motion.sum(axis=-2)], axis=-1)
        embedding = nn.relu(MLP((96, 48, PAIR_EMBEDDING_SIZE))(features))
        return embedding, nn.Dense(1)(embedding)[..., 0]


class LinkAmender(nn.Module):
    """Amends a pair's logit, a quarter of which is the first feature, in the light of its rivals or of its looks."""

    @nn.compact
    def __call__(self, features: jax.Array) -> jax.Array:
        return 4 * features[..., 0] + MLP((64, 32, 1), quiet=True)(features)[..., 0]


class PolishNetwork(nn.Module):
    """The logit that a box of a track is right, and the (..., 4) offsets that move it.

    The offsets are a learned blend of the (..., O, 4) opinions, so the network need not learn any motion itself.
    """

    @nn.compact
    def __call__(self, features: jax.Array, opinions: jax.Array) -> tuple[jax.Array, jax.Array]:
        answer = MLP((96, 64, 1 + opinions.shape[-2] * 4), quiet=True)(features)
        return answer[..., 0], (jnp.tanh(answer[..., 1:]).reshape(opinions.shape) * opinions).sum(axis=-2)
