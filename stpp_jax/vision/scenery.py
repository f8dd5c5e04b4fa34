"""The image stream's input: the backbone's features of the whole picture, on the point process's grid."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np

from stpp_jax.checkpoints.model import Params
from stpp_jax.settings import Settings
from stpp_jax.vision.backbones import Backbone
from stpp_jax.vision.imagenet import imagenet_weights
from stpp_jax.vision.networks import backbone_of
from tracking.io.footage import Frames
from tracking.io.opencv import cv2


@functools.partial(jax.jit, static_argnums=0)
def _features(backbone: Backbone, params: Params, picture: jax.Array) -> jax.Array:
    features = jnp.asarray(backbone.apply(params, picture[None]))[0]
    return (features * jax.lax.rsqrt(jnp.square(features).mean() + 1e-6)).astype(jnp.float16)


class Scenery:
    """Takes the pictures of one video in turn. A scene changes slowly, so its features serve for `scenery_seconds`."""

    def __init__(self, settings: Settings, device: jax.Device | None = None) -> None:
        self.backbone, self.interval = backbone_of(settings.vision), settings.vision.scenery_seconds
        self.params = jax.device_put(imagenet_weights(self.backbone), device)
        self.size = [
            self.backbone.stride * side for side in (settings.process.grid_width, settings.process.grid_height)
        ]
        self.features, self.age = np.empty(0), math.inf

    def step(self, picture: np.ndarray, dt: float) -> np.ndarray:
        """(grid_height, grid_width, C) float16."""
        self.age = self.age + dt
        if self.age >= self.interval:
            small = cv2.resize(picture, self.size, interpolation=cv2.INTER_AREA)
            self.features, self.age = np.asarray(_features(self.backbone, self.params, small)), 0.0
        return self.features


def scenery_of(frames: Frames, settings: Settings) -> tuple[np.ndarray, ...]:
    """`Video.scenery`, for which only the pictures that are needed are read."""
    scenery, video = Scenery(settings), frames.video
    stride = max(math.ceil(scenery.interval * video.fps), 1)
    features = [scenery.step(picture, math.inf) for picture in frames.read(range(0, video.length, stride))]
    return tuple(features[frame // stride] for frame in range(video.length))
