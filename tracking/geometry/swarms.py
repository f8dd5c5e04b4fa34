"""A detector without non-maximum suppression gives a swarm of boxes for each object."""

import numpy as np

from tracking.compiled import compiled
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
    kept, copies, start = np.ones(len(frames), np.bool_), np.empty(len(frames), np.int64), 0
    while start < len(frames):
        stop = np.searchsorted(frames, frames[start], "right")
        from_left = start + np.argsort(boxes[start:stop, 0].copy())
        lefts = boxes[from_left, 0]
        for best in start + np.argsort(-scores[start:stop]):
            if not kept[best]:
                continue
            count, reach = 0, (boxes[best, 2] - boxes[best, 0]) * (1 / SWARM_IOU - 1)
            first, last = np.searchsorted(lefts, boxes[best, 0] - reach), np.searchsorted(lefts, boxes[best, 0] + reach)
            for other in from_left[first:last]:
                alike = kept[other] and other != best and classes[other] == classes[best]
                if alike and scores[other] <= scores[best] and iou(boxes, best, boxes, other) > SWARM_IOU:
                    copies[count] = other
                    count += 1
            for other in copies[:count]:
                twin = scores[other] < scores[best] and iou(boxes, best, boxes, other) > TWIN_IOU
                kept[other] = count < FEWEST_COPIES and not twin
        start = stop
    return kept
