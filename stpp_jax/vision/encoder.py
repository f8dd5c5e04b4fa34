"""All that is taken from one picture: the camera's warp, and a verdict and an embedding for some of the boxes."""

import functools
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np

from stpp_jax.checkpoints.model import Model, Params
from stpp_jax.layers import forward
from stpp_jax.networks.batching import map_rows
from stpp_jax.settings.vision import VisionSettings
from stpp_jax.vision.crops import crops, take_turns
from stpp_jax.vision.image_stream import image_features
from stpp_jax.vision.imagenet import backbone_params
from stpp_jax.vision.networks import VERDICT_SIZE, SecondLook, describe, perceive, project
from tracking.geometry.flow import NO_WARP, find_warp
from tracking.table import BoxTable, State, Video

BATCH_CROPS = 4  # on a CPU a larger batch is hardly quicker, and its padding costs as much as a crop


def encode_picture(
    model: Model, state: State, detections: BoxTable, video: Video, picture: np.ndarray
) -> tuple[BoxTable, Video]:
    """For the calibrated detections of a video of one frame. `state` starts empty."""
    settings, dt = model.settings.vision, 1 / video.fps
    with ThreadPoolExecutor(1) as beside:  # the camera is followed while the networks look
        flow = state.setdefault("flow", {})
        warp = beside.submit(find_warp, flow, picture, detections.boxes) if settings.camera else None
        if "look" in model.weights:
            chosen = take_turns(state.setdefault("turns", {}), detections, settings.looks_per_second, dt)
            verdicts = np.zeros((len(detections), VERDICT_SIZE), np.float32)
            embeddings = np.zeros((len(detections), settings.look_size), np.float32)
            if chosen.any():
                verdicts[chosen], embeddings[chosen] = encode_boxes(model, picture, detections.boxes[chosen])
            own = detections.embeddings if model.external_embeddings else embeddings
            detections = detections.replace(verdicts=verdicts, embeddings=own)
        if model.settings.process.image_stream:
            video = video._replace(image_features=(image_features(model, state.setdefault("image", {}), picture, dt),))
    return detections, video._replace(warps=(warp.result() if warp else NO_WARP)[None])


def encode_boxes(model: Model, picture: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, VERDICT_SIZE) verdicts and (N, look_size) embeddings. The backbone is ImageNet's, unless it was tuned."""
    settings, params = model.settings.vision, model.params("look")
    program = functools.partial(_encode, settings, params.get("backbone") or backbone_params(model), params)
    return map_rows(program, crops(picture, boxes, settings.crop_height), BATCH_CROPS)


@functools.partial(jax.jit, static_argnums=0)
def _encode(settings: VisionSettings, backbone: Params, params: Params, pixels: jax.Array) -> tuple:
    features, colours = perceive(settings, backbone, pixels)
    return forward(SecondLook(), params["head"], features), project(params["siamese"], describe(features, colours))
