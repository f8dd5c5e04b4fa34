"""All that is taken from each picture of a video, for live and for offline tracking alike."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import jax
import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.vision.attention import Attention
from stpp_jax.vision.crops import crops
from stpp_jax.vision.eyes import Eyes
from stpp_jax.vision.networks import VERDICT_SIZE
from stpp_jax.vision.scenery import Scenery
from tracking.geometry.flow import NO_MOVE, CameraWatcher


class Prepared(NamedTuple):
    """What OpenCV has made of a picture."""

    picture: np.ndarray
    move: Future[np.ndarray]
    chosen: np.ndarray  # (N,) bool: the boxes to look at
    crops: np.ndarray
    dt: float


class Glimpse(NamedTuple):
    """What one picture shows. A box that was not looked at has zeros."""

    move: np.ndarray  # (2,), as in `Video.moves`
    scenery: np.ndarray | None  # for the image stream, if there is one
    verdicts: np.ndarray  # (N, VERDICT_SIZE)
    looks: np.ndarray  # (N, look_size)


class Watcher:
    """Takes the pictures of one video in turn. Its two halves share no state, and may run in two threads."""

    def __init__(self, model: Model, device: jax.Device | None = None) -> None:
        self.settings = model.settings.vision
        self.camera, self.attention = CameraWatcher(), Attention(self.settings.looks_per_second)
        self.flow = ThreadPoolExecutor(1)  # the camera is followed while the networks look
        self.eyes = Eyes(model, device) if "look" in model.weights else None
        self.scenery = Scenery(model.settings, device) if model.settings.process.image_stream else None

    def prepare(self, picture: np.ndarray, boxes: np.ndarray, levels: np.ndarray, dt: float) -> Prepared:
        """For (N, 4) boxes with (N,) scores from 0 to 1, `dt` seconds after the last picture."""
        move = self.flow.submit(lambda: self.camera.step(picture, boxes) if self.settings.camera else NO_MOVE)
        chosen = self.attention.choose(boxes, levels, dt) & (self.eyes is not None)
        return Prepared(picture, move, chosen, crops(picture, boxes[chosen], self.settings.crop_height), dt)

    def glimpse(self, ready: Prepared) -> Glimpse:
        sizes = VERDICT_SIZE, self.settings.look_size if self.eyes else 0
        verdicts, looks = (np.zeros((len(ready.chosen), size), np.float32) for size in sizes)
        if self.eyes:
            verdicts[ready.chosen], looks[ready.chosen] = self.eyes.look(ready.crops)
        scenery = self.scenery.step(ready.picture, ready.dt) if self.scenery else None
        return Glimpse(ready.move.result(), scenery, verdicts, looks)
