"""The image stream's input: the backbone's features of the whole picture, on the point process's grid."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np

from stpp_jax.checkpoints.model import Model, Params
from stpp_jax.layers import forward
from stpp_jax.vision.backbones import Backbone, backbone_of
from stpp_jax.vision.imagenet import backbone_params
from tracking.io.footage import Frames
from tracking.io.opencv import cv2
from tracking.table import State


def image_features(model: Model, state: State, picture: np.ndarray, dt: float) -> np.ndarray:
    """(grid_height, grid_width, C) float16. A scene changes slowly, so its features serve for `scenery_seconds`."""
    backbone, grid = backbone_of(model.settings.vision), model.settings.process
    state["age"] = state.get("age", math.inf) + dt
    if state["age"] >= model.settings.vision.scenery_seconds:
        size = backbone.stride * grid.grid_width, backbone.stride * grid.grid_height
        small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        state.update(features=np.asarray(_features(backbone, backbone_params(model), small)), age=0.0)
    return state["features"]


def features_of_video(model: Model, frames: Frames) -> tuple[np.ndarray, ...]:
    """`Video.image_features`, for which only the pictures that are needed are read."""
    length, stride = frames.video.length, max(math.ceil(model.settings.vision.scenery_seconds * frames.video.fps), 1)
    features = [image_features(model, {}, picture, 0.0) for picture in frames.read(range(0, length, stride))]
    return tuple(features[frame // stride] for frame in range(length))


@functools.partial(jax.jit, static_argnums=0)
def _features(backbone: Backbone, params: Params, picture: jax.Array) -> jax.Array:
    features = forward(backbone, params, picture[None])[0]
    return (features * jax.lax.rsqrt(jnp.square(features).mean() + 1e-6)).astype(jnp.float16)
