"""Boxes of what nobody set out to label, which are neither right nor wrong."""

import numpy as np

from tracking.io.truth import Truth
from tracking.metrics.matching import match, overlaps
from tracking.table import BoxTable

COVERED = 0.5  # of a box, by one region
ROUNDING = 1e-9  # a height comes back from two corners
CHANCE_MATCHES = 0.02  # the share of a class that may lie on labels of other things


def without_ignored(boxes: BoxTable, truth: Truth) -> BoxTable:
    """KITTI's rule: a box that matches no label is set aside if it is mostly in an ignore region, or too small."""
    if not (truth.min_height or len(truth.regions)):
        return boxes
    pairs = overlaps(boxes, truth.regions)[0]
    covered = covered_shares(boxes.boxes[pairs[:, 0]], truth.regions.boxes[pairs[:, 1]]) > COVERED
    ignored = boxes.boxes[:, 3] - boxes.boxes[:, 1] <= truth.min_height + ROUNDING
    ignored[pairs[covered, 0]] = True
    return boxes[~ignored | (match(boxes, truth.boxes) >= 0)]


def covered_shares(boxes: np.ndarray, covers: np.ndarray) -> np.ndarray:
    """(N,): how much of each of (N, 4) boxes lies in the same row of `covers`, which overlaps it."""
    shared = np.minimum(boxes[:, 2:], covers[:, 2:]) - np.maximum(boxes[:, :2], covers[:, :2])
    return shared.prod(axis=1) / (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


def unlabelled_classes(boxes: BoxTable, truth: BoxTable) -> list[int]:
    """The classes of `boxes` that next to never match a label, provided that another class does."""
    classes, places = np.unique(boxes.classes, return_inverse=True)
    if len(classes) < 2:
        return []
    # Each class is matched by itself: a detector may call one object both a car and a truck.
    shares = np.array([(match(boxes[places == k], truth) >= 0).mean() for k in range(len(classes))])
    unlabelled = shares < CHANCE_MATCHES
    return [] if unlabelled.all() else classes[unlabelled].tolist()
