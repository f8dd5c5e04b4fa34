"""Checking what users hand to the Python interface."""

from pathlib import Path
from typing import Any

import numpy as np

from tracking.errors import InputError
from tracking.geometry.ground import Ground
from tracking.io.calibration import read_calibration
from tracking.limits import MAX_BOXES_PER_FRAME
from tracking.table import Video


def is_supervision(detections: Any) -> bool:
    return hasattr(detections, "tracker_id")


def detection_array(detections: Any) -> np.ndarray:
    """(N, 5) or (N, 6) float64, from an array, a list, None or a `supervision.Detections`."""
    if type(detections) is not np.ndarray:
        if is_supervision(detections):
            scores = np.ones(len(detections)) if detections.confidence is None else detections.confidence
            classes = np.zeros(len(detections)) if detections.class_id is None else detections.class_id
            detections = np.column_stack([detections.xyxy, scores, classes])
        elif detections is None:
            detections = ()
    array = np.ascontiguousarray(detections, np.float64)
    if not array.flags.behaved:  # Numba would compile anew for an array that is read-only
        array = array.copy()
    if array.ndim != 2 or not 5 <= array.shape[1] <= 6:
        if array.size:
            raise InputError(
                f"detections must be (N, 5) or (N, 6): x1, y1, x2, y2, score[, class], and not {array.shape}"
            )
        return np.empty((0, 5))
    if len(array) > MAX_BOXES_PER_FRAME:
        raise InputError(f"a frame has {len(array):,} boxes, and the limit is {MAX_BOXES_PER_FRAME:,}")
    return array


def embedding_array(embeddings: Any, count: int) -> np.ndarray:
    array = np.asarray(embeddings, np.float64)
    if array.ndim != 2 or len(array) != count or not array.size:
        raise InputError(
            f"embeddings must have a row for each of the {count} detections, and not the shape {array.shape}"
        )
    return array


def picture_array(frame: Any, video: Video) -> np.ndarray:
    picture, shape = np.ascontiguousarray(frame), (video.height, video.width, 3)
    if picture.shape != shape or picture.dtype != np.uint8:
        raise InputError(f"a frame must be BGR uint8 of the shape {shape}, and not {picture.dtype} {picture.shape}")
    return picture


def ground_of(calibration: str | Path | Ground, video: Video) -> Ground:
    return calibration if isinstance(calibration, Ground) else read_calibration(Path(calibration), video[:2])
