"""An appearance vector for any object, with no training: the backbone's first stage and the colours, band by band.

The box is stretched to a square, so wide objects fare as tall ones do. The bands lie across it, so a mirror image
looks the same. Which of the values matter is left to the video: see `tracking.association.metric`.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from stpp_jax.checkpoints.model import Model, Params
from stpp_jax.layers import forward
from stpp_jax.networks.batching import map_rows
from stpp_jax.vision.backbones import Backbone
from stpp_jax.vision.crops import BATCH_CROPS, crops
from stpp_jax.vision.imagenet import imagenet_weights
from stpp_jax.vision.networks import Bands, banded_colours, banded_shapes

SIDE = 32  # pixels of a crop
STAGES = 1
FIRST_CHANNELS = {"resnet18": 64, "resnet50": 256, "vgg16": 128}
SHAPE_BANDS, COLOUR_BANDS = 3, 6
BAND_SPREAD = 0.4  # of a band's bell, down the crop, as a share of the distance between bands
SHAPE_WIDTH, COLOUR_WIDTH = 0.25, 0.2  # the spread across the crop, whose edges are mostly background
COLOUR_CELL = (2, 2)  # pixels
COLOUR_FEATURES = 32
COLOUR_WEIGHT = 0.11  # gives the colours about half the variance of the shapes


def embed(model: Model, picture: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(N, D) float16 for (N, 4) boxes, of which there may be none."""
    backbone = Backbone(model.settings.vision.backbone, STAGES)
    params = model.params("first stage", lambda: imagenet_weights(backbone, model.backbone))
    if not len(boxes):  # as in the frames that a detector skips
        size = SHAPE_BANDS * FIRST_CHANNELS[backbone.architecture] + COLOUR_BANDS * COLOUR_FEATURES
        return np.empty((0, size), np.float16)
    return map_rows(functools.partial(_embed, backbone, params), crops(picture, boxes, (SIDE, SIDE)), BATCH_CROPS)


@functools.partial(jax.jit, static_argnums=0)
def _embed(backbone: Backbone, params: Params, pixels: jax.Array) -> jax.Array:
    return jnp.hstack([shapes_of(forward(backbone, params, pixels)), colours_of(pixels)]).astype(jnp.float16)


def shapes_of(features: jax.Array) -> jax.Array:
    """(B, SHAPE_BANDS × C) from a backbone's (B, h, w, C) features."""
    return banded_shapes(features, *_even_bands(SHAPE_BANDS, SHAPE_WIDTH))


def colours_of(pixels: jax.Array) -> jax.Array:
    """(B, COLOUR_BANDS × COLOUR_FEATURES) from (B, SIDE, SIDE, 3) crops."""
    cells = nn.avg_pool(pixels.astype(jnp.float32), COLOUR_CELL, COLOUR_CELL)
    return COLOUR_WEIGHT * banded_colours(cells, COLOUR_FEATURES, *_even_bands(COLOUR_BANDS, COLOUR_WIDTH))


def _even_bands(count: int, width: float) -> tuple[Bands, tuple[float, float]]:
    return {(band + 0.5) / count: 1.0 for band in range(count)}, (BAND_SPREAD / count, width)
