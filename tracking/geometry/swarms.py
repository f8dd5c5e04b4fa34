"""A detector without non-maximum suppression gives a swarm of boxes for each object."""

import numpy as np

from tracking.compiled import compiled, inlined
from tracking.geometry.boxes import iou
from tracking.table import BoxTable

SWARM_IOU = 0.72  # just above what the laxest usual suppression leaves
FEWEST_COPIES = 2  # one alone may well be a second object,
TWIN_IOU = 0.85  # unless it is weaker and as close as this, as when two classes were merged after suppression


def without_swarms(detections: BoxTable) -> BoxTable:
    """Of each swarm, only the box with the highest score is left."""
    kept = _survivors(detections.frames, detections.boxes, detections.scores, detections.classes)
    return detections if kept.all() else detections[kept]


@compiled
def _survivors(frames: np.ndarray, boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(N,) bool, for rows in frame order."""
    kept, copies, start = np.full(len(frames), True), np.empty(len(frames), np.int64), 0
    while start < len(frames):
        stop = start + 1
        while stop < len(frames) and frames[stop] == frames[start]:
            stop += 1
        from_left = _in_order(boxes[:, 0], 1.0, start, stop)
        for best in _in_order(scores, -1.0, start, stop):
            if not kept[best]:
                continue
            count, reach = 0, (boxes[best, 2] - boxes[best, 0]) * (1 / SWARM_IOU - 1)
            for other in from_left[_left_of(boxes, from_left, boxes[best, 0] - reach) :]:
                if boxes[other, 0] >= boxes[best, 0] + reach:
                    break
                alike = kept[other] and other != best and classes[other] == classes[best]
                if alike and scores[other] <= scores[best] and iou(boxes, best, boxes, other) > SWARM_IOU:
                    copies[count] = other
                    count += 1
            for other in copies[:count]:
                twin = scores[other] < scores[best] and iou(boxes, best, boxes, other) > TWIN_IOU
                kept[other] = count < FEWEST_COPIES and not twin
        start = stop
    return kept


# NumPy's own functions for these would double the time to compile this file, and load scipy.linalg with it.
@inlined
def _in_order(values: np.ndarray, sign: float, start: int, stop: int) -> np.ndarray:
    """The rows from `start` up to `stop`, by rising `sign` × value."""
    keys = np.empty(stop - start)
    for k in range(len(keys)):
        keys[k] = sign * values[start + k]
    rows = np.argsort(keys)
    for k in range(len(rows)):
        rows[k] += start
    return rows


@inlined
def _left_of(boxes: np.ndarray, from_left: np.ndarray, x: float) -> int:
    """How many of those rows have a box that starts left of x."""
    low, high = 0, len(from_left)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if boxes[from_left[middle], 0] < x else (low, middle)
    return low
