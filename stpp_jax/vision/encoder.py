"""All that is taken from one picture: the camera's warp or a cut, and what some of the boxes look like."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.vision.crops import all_or_none, take_turns
from tracking.geometry.flow import NO_WARP, find_warp
from tracking.table import BoxTable, State, Video


def encode_picture(
    model: Model, state: State, detections: BoxTable, video: Video, picture: np.ndarray
) -> tuple[BoxTable, Video]:
    """For the calibrated detections of a video of one frame. `state` starts empty."""
    settings, dt = model.settings.vision, 1 / video.fps
    with ThreadPoolExecutor(1) as beside:  # the camera is followed while the networks look
        flow = state.setdefault("flow", {})
        motion = beside.submit(find_warp, flow, picture, detections.boxes) if settings.camera else None
        if model.looks_again or model.embeds:
            choose = take_turns if model.looks_again else all_or_none
            chosen = choose(state.setdefault("turns", {}), detections, settings.looks_per_second, dt)
            detections = _looked_at(model, detections, chosen, picture)
        if model.settings.process.image_stream:
            from stpp_jax.vision.image_stream import image_features

            video = video._replace(image_features=(image_features(model, state.setdefault("image", {}), picture, dt),))
    warp, cut = motion.result() if motion else (NO_WARP, False)
    return detections, video._replace(warps=warp[None], cuts=np.array([cut]))


def _looked_at(model: Model, detections: BoxTable, chosen: np.ndarray, picture: np.ndarray) -> BoxTable:
    """Adds `embeddings`, unless they are the user's, and the second look's `verdicts`. Zeros where not `chosen`."""
    if model.looks_again:
        from stpp_jax.vision.second_look import encode_boxes

        verdicts, embeddings = encode_boxes(model, picture, detections.boxes[chosen])
        detections = detections.replace(verdicts=_spread(verdicts, chosen))
    else:
        from stpp_jax.vision.embeddings import embed

        embeddings = embed(model, picture, detections.boxes[chosen])
    return detections if model.external_embeddings else detections.replace(embeddings=_spread(embeddings, chosen))


def _spread(rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    column = np.zeros((len(chosen), rows.shape[1]), rows.dtype)
    column[chosen] = rows
    return column
