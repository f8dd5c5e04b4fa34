"""The second look, a head that has learned what people look like.

It amends the ratings of detections, and verifies where lost objects should be.
"""

import functools
from collections.abc import Callable

import jax
import numpy as np

from stpp_jax.checkpoints.model import Model, Params
from stpp_jax.layers import forward
from stpp_jax.networks.batching import map_rows
from stpp_jax.networks.scorer import score
from stpp_jax.point_process.ratings import NOISY, OFFSET_UNIT
from stpp_jax.settings.vision import VisionSettings
from stpp_jax.vision.crops import BATCH_CROPS, upright_crops
from stpp_jax.vision.imagenet import backbone_params
from stpp_jax.vision.networks import CORRECTION, PERSON, VERDICT_SIZE, SecondLook, describe, perceive, project
from stpp_jax.vision.verdicts import inputs_of, learn, standardised
from tracking.association.redetection import Verifier
from tracking.geometry.boxes import apply_offsets
from tracking.io.keyframes import Keyframes
from tracking.polish.sweeps import Verifiers
from tracking.scores import chance
from tracking.table import BoxTable, State, Video

# The log odds of a sighting whose verdict is that of a usual trusted box, and what each deviation from that adds.
USUAL_MERIT, MERIT_WEIGHT = 1.5, 1.5


def encode_boxes(model: Model, picture: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, VERDICT_SIZE) verdicts and (N, look_size) embeddings. The backbone is ImageNet's, unless it was tuned."""
    settings, params = model.settings.vision, model.params("look")
    if not len(boxes):
        return np.empty((0, VERDICT_SIZE), np.float32), np.empty((0, settings.look_size), np.float32)
    program = functools.partial(_encode, settings, params.get("backbone") or backbone_params(model), params)
    return map_rows(program, upright_crops(picture, boxes, settings.crop_height), BATCH_CROPS)


@functools.partial(jax.jit, static_argnums=0)
def _encode(settings: VisionSettings, backbone: Params, params: Params, pixels: jax.Array) -> tuple:
    features, colours = perceive(settings, backbone, pixels)
    return forward(SecondLook(), params["head"], features), project(params["siamese"], describe(features, colours))


def amend(model: Model, moments: State, detections: BoxTable) -> BoxTable:
    """Learns from the detections' `verdicts`, and amends the `ratings` of those that have one."""
    rated = "ratings" in detections
    learn(moments, detections, chance(-detections.ratings[:, NOISY]) if rated else detections.scores)
    wanted = model.settings.vision.second_look and model.settings.process.rating == "marked"
    if not (rated and wanted and "second_rating" in model.weights):
        return detections
    amended = score(model, "second_rating", inputs_of(moments, detections))
    looked = detections.verdicts.any(axis=1, keepdims=True)
    return detections.replace(ratings=np.where(looked, amended, detections.ratings))


def verifier(model: Model, moments: State, video: Video, picture_of: Callable[[], np.ndarray]) -> Verifier:
    """The picture is fetched only if there is something to verify, and may be smaller than the video."""

    def verify(sought: BoxTable) -> BoxTable:
        picture = picture_of()
        verdicts, embeddings = encode_boxes(model, picture, sought.boxes * (picture.shape[1] / video.width))
        verdicts, _ = standardised(moments, verdicts, sought.classes)
        boxes = apply_offsets(sought.boxes, OFFSET_UNIT * verdicts[:, CORRECTION])
        log_odds = USUAL_MERIT + MERIT_WEIGHT * verdicts[:, PERSON]
        return sought.replace(boxes=boxes, scores=log_odds, embeddings=embeddings)

    return verify


def keyframe_verifiers(model: Model, moments: State, video: Video, keyframes: Keyframes) -> Verifiers:
    read = keyframes.reader()
    return lambda frame: verifier(model, moments, video, functools.partial(read, frame)) if frame in keyframes else None
