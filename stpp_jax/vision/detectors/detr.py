"""The built-in detector: DETR with a ResNet-50, trained on COCO. JAX loads only once it is shown a picture."""

import functools
import threading

import numpy as np

from stpp_jax import runtime
from stpp_jax.checkpoints.model import Release
from stpp_jax.devices import claim_jax
from stpp_jax.vision.detectors import Backend
from tracking.io.class_names import NUMBERINGS, given_names
from tracking.io.opencv import cv2

RELEASE = Release(
    "facebook/detr-resnet-50",
    "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
)
SIZE = 480  # pixels
RATE = 5.0  # runs for each second of video
STRIDE = 32
MOST_ELONGATED = 2  # a longer picture is scaled by its longer side, which bounds the cost
LEAST_SCORE = 0.05
# Training gave "no object" a tenth of the others' weight, so the network's odds of an object are ten times too high.
EMPTY_WEIGHT = 0.1
# Furniture stands still, and what a person carries or wears would only repeat that person's track.
MOVING = (
    *("person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat"),
    *("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe"),
    *("frisbee", "sports ball", "kite"),
)

_loading = threading.Lock()


def backend(size: int | None) -> Backend:
    """The classes are numbered as YOLO numbers them."""
    size, names = size or SIZE, given_names("coco")
    moving = [number for number, name in names.items() if name in MOVING]
    identity = repr((RELEASE, size, LEAST_SCORE, EMPTY_WEIGHT))
    return Backend(functools.partial(detect, size=size), names, identity, RATE, moving)


def detect(picture: np.ndarray, size: int) -> np.ndarray:
    with _loading:
        claim_jax()
        runtime.prepare_jax()
        from stpp_jax.vision.detectors.detr_network import Detr, predict, published_weights

        weights = published_weights(Detr(), RELEASE)
    chances, boxes = map(np.asarray, predict(Detr(), weights, fitted(picture, size)))
    return decoded(chances, boxes, picture.shape[1::-1])


def fitted(picture: np.ndarray, size: int) -> np.ndarray:
    """Scaled until the shorter side is about `size`, and both are whole cells of the backbone's map."""
    sides = np.array(picture.shape[1::-1])
    scale = size / max(sides.min(), sides.max() / MOST_ELONGATED)
    target = STRIDE * np.round(scale * sides / STRIDE).clip(min=1).astype(int)
    return cv2.resize(picture, target.tolist(), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def decoded(chances: np.ndarray, boxes: np.ndarray, image_size: tuple[int, ...]) -> np.ndarray:
    """(N, 6) in pixels, from what the network gives. A van that is half car and half truck is still a sure box."""
    empty, centres, sides = chances[:, -1:], boxes[:, :2], boxes[:, 2:]
    chances = chances[:, NUMBERINGS["coco91"]] / (1 - empty + empty / EMPTY_WEIGHT)
    corners = np.hstack([centres - sides / 2, centres + sides / 2]).clip(0, 1) * (*image_size, *image_size)
    rows = np.column_stack([corners, chances.sum(axis=1), chances.argmax(axis=1)])
    return rows[rows[:, 4] >= LEAST_SCORE]
