"""Which boxes to look at, where there are more than there is time for, and cutting them out of a picture."""

import numpy as np

from tracking.geometry.surroundings import surroundings
from tracking.io.opencv import cv2
from tracking.table import BoxTable, State

SURROUND = np.array([1.6, 1.25])  # a crop's width and height, as multiples of its box's
MOST_SAMPLES = 3  # a side, for each pixel of a crop
GREY = (114, 114, 114)
SAME_OBJECT_IOU = 0.5
LONGEST_WAIT = 1.0  # seconds, which a box that is new counts as having waited
LEAST_URGENCY = 0.1  # of a box whose level is 0


def take_turns(state: State, detections: BoxTable, looks_per_second: float, dt: float) -> np.ndarray:
    """(N,) bool for one frame's calibrated detections. New and strong ones come first. `state` starts empty."""
    boxes, earlier = detections.boxes, state.get("boxes", ())
    now = np.zeros(len(boxes), np.int64)
    around = surroundings(now, boxes, now, BoxTable.of(np.zeros(len(earlier)), earlier))
    same = np.where(around.overlap > SAME_OBJECT_IOU, around.nearest, -1)
    waits = np.append(state.get("waits", np.empty(0)) + dt, LONGEST_WAIT)[same]
    urgency = np.minimum(waits, LONGEST_WAIT) * (detections.levels + LEAST_URGENCY)
    chosen = np.argsort(np.argsort(-urgency, kind="stable")) < looks_per_second * min(dt, LONGEST_WAIT)
    state.update(boxes=boxes, waits=waits * ~chosen)
    return chosen


def crops(picture: np.ndarray, boxes: np.ndarray, height: int) -> np.ndarray:
    """(N, height, height / 2, 3): the (N, 4) boxes with their surroundings. Beyond the picture it is grey."""
    size = np.array([height // 2, height])
    out = np.empty((len(boxes), height, height // 2, 3), np.uint8)
    for box, crop in zip(boxes, out, strict=True):
        extent = (box[2:] - box[:2]) * SURROUND
        samples = int(np.clip(round(extent[1] / height), 1, MOST_SAMPLES))
        step = extent / (samples * size)
        origin = (box[:2] + box[2:] - extent + step - 1) / 2  # OpenCV puts a pixel's centre on its number
        fine = cv2.warpAffine(
            picture,
            np.column_stack([np.diag(step), origin]),
            (samples * size).tolist(),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=GREY,
        )
        crop[:] = cv2.resize(fine, size.tolist(), interpolation=cv2.INTER_AREA)
    return out
