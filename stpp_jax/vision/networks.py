"""What is made of one crop: a verdict on its box, and an appearance vector.

A verdict is seven numbers: the logit that the box is on a person, the logit of the share of them that is in view, the
log of the error to expect of the correction, and the correction, as in a rating.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from stpp_jax.checkpoints.model import Params
from stpp_jax.layers import MLP, forward, unrounded
from stpp_jax.settings.vision import VisionSettings
from stpp_jax.vision.backbones import backbone_of
from tracking.features import AXES

PERSON, VISIBLE, DOUBT, CORRECTION = 0, 1, 2, slice(3, 7)
VERDICT_NAMES = ("person", "visible", "doubt", *(f"verdict_correction_{axis}" for axis in AXES))
VERDICT_SIZE = len(VERDICT_NAMES)
COLOUR_CELL = 4  # pixels a side
COLOUR_FEATURES = 64
COLOUR_WEIGHT = 0.2  # gives the colours about the variance of the backbone's features
Bands = dict[float, float]  # of a crop: their centres from its top (0) to its bottom (1), and the weight of each
FEATURE_BANDS = {0.33: 1.0, 0.65: 1.0}
COLOUR_BANDS = {0.18: 0.5, 0.33: 1.0, 0.48: 0.8, 0.68: 0.8}
FEATURE_SPREAD, COLOUR_SPREAD = (0.1, 0.17), (0.07, 0.11)  # of a band's bell, down and across
DARK_LEVEL = 12  # of 255, below which a colour is noise
OPPONENT_GAINS = np.array([2.5, 6, 20], np.float32)  # of brightness, blue against red, and green
PAIR_FEATURES = 8


def perceive(settings: VisionSettings, backbone: Params, crops: jax.Array) -> tuple[jax.Array, jax.Array]:
    """All that the heads read of (B, H, W, 3) crops: the backbone's features, and the mean colours of small cells."""
    cell = (COLOUR_CELL, COLOUR_CELL)
    return forward(backbone_of(settings), backbone, crops), nn.avg_pool(crops.astype(jnp.float32), cell, cell)


class SecondLook(nn.Module):
    """Verifies and corrects a box. From (B, h, w, C) features to (B, VERDICT_SIZE). `kept` drops channels out."""

    @nn.compact
    def __call__(self, features: jax.Array, kept: jax.Array | float = 1.0) -> jax.Array:
        features = kept * features * jax.lax.rsqrt(jnp.square(features).mean(axis=(1, 2, 3), keepdims=True) + 1e-6)
        cells = nn.relu(nn.Dense(32)(features))
        return MLP((128, 64, VERDICT_SIZE), quiet=True)(cells.reshape(len(cells), -1))


def describe(features: jax.Array, colours: jax.Array) -> jax.Array:
    """(B, F): the mean features and a smooth colour histogram of each band of the body. Nothing here is learned.

    A few hundred people are too few to learn where to look: a network that tried learned those people by heart.
    """
    shapes = banded_shapes(features, FEATURE_BANDS, FEATURE_SPREAD)
    return jnp.hstack([shapes, COLOUR_WEIGHT * banded_colours(colours, COLOUR_FEATURES, COLOUR_BANDS, COLOUR_SPREAD)])


def banded_shapes(features: jax.Array, bands: Bands, spread: tuple[float, float]) -> jax.Array:
    """(B, bands × C) from (B, h, w, C) features. Each cell has the same say, and the root lifts rare channels."""
    features = features * jax.lax.rsqrt(jnp.square(features).sum(axis=-1, keepdims=True) + 1e-6)
    return jnp.sqrt(_banded(features, bands, spread) + 1e-6)


@unrounded
def banded_colours(colours: jax.Array, count: int, bands: Bands, spread: tuple[float, float]) -> jax.Array:
    """(B, bands × count): smooth histograms of (B, h, w, 3) colours."""
    light = jnp.log(colours + DARK_LEVEL)
    grey = light.mean(axis=-1)
    opponents = OPPONENT_GAINS * jnp.stack([grey, light[..., 0] - light[..., 2], light[..., 1] - grey], axis=-1)
    # Random Fourier features. The legacy generator is the one whose numbers NumPy promises never to change.
    rng = np.random.RandomState(0)
    waves = jnp.cos(opponents @ rng.normal(size=(3, count)) + rng.uniform(0, 2 * np.pi, count))
    return _banded(waves, bands, spread)


@unrounded
def _banded(maps: jax.Array, bands: Bands, spread: tuple[float, float]) -> jax.Array:
    """(B, bands × C): the means of (B, h, w, C) maps under bells on the crop's middle line."""
    y, x = ((np.arange(side) + 0.5) / side for side in maps.shape[1:3])
    distances = np.square(np.subtract.outer(list(bands), y) / spread[0])[..., None] + np.square((x - 0.5) / spread[1])
    bells = np.exp(-distances / 2)
    bells *= (np.array(list(bands.values())) / bells.sum(axis=(1, 2)))[:, None, None]
    return jnp.einsum("bhwc,khw->bkc", maps, bells).reshape(len(maps), -1)


@unrounded
def project(params: Params, descriptions: jax.Array) -> jax.Array:
    """(B, look_size) appearance vectors: one branch of the Siamese network."""
    return (descriptions - params["centre"]) @ params["projection"]


class PairClassifier(nn.Module):
    """The top of the Siamese network: from two (..., D) vectors to (..., PAIR_FEATURES), the paper's φA."""

    comparison: str

    @nn.compact
    def __call__(self, a: jax.Array, b: jax.Array) -> jax.Array:
        if self.comparison == "concatenate":
            return MLP((128, PAIR_FEATURES))(jnp.concatenate([a, b], axis=-1))
        squares = [jnp.square(x).mean(axis=-1) + 1e-3 for x in (a - b, a, b)]
        cosine = (a * b).mean(axis=-1) * jax.lax.rsqrt(squares[1] * squares[2])
        return MLP((16, PAIR_FEATURES))(jnp.stack([*map(jnp.log, squares), 3 * cosine - 1], axis=-1))
