"""Appearance: the Siamese pair classifier, between the box and the track's mean looks."""

import jax.numpy as jnp
from flax import linen as nn

from stpp_jax.cues.kinds import Reading
from stpp_jax.layers import MLP
from stpp_jax.settings import Settings
from stpp_jax.vision.networks import PAIR_FEATURES, PairClassifier
from tracking.association.histories import STEPS, Encounters


class Cue(nn.Module):
    settings: Settings

    @nn.compact
    def __call__(self, encounters: Encounters) -> Reading:
        looks, clarity = encounters.looks, encounters.clarity
        compare = PairClassifier(self.settings.vision.comparison)
        pairs = [compare(looks[:, k], looks[:, -1]) for k in range(2)]
        features = MLP((32, PAIR_FEATURES))(jnp.hstack([*pairs, 4 * jnp.sqrt(clarity) - 2]))
        return Reading((features * (clarity > 0).all(axis=1, keepdims=True))[:, None].repeat(STEPS, axis=1))
