"""Box geometry. Boxes are (N, 4) float64 arrays of x1, y1, x2, y2 in pixels."""

import numpy as np

from tracking.compiled import compiled, inlined
from tracking.limits import MAX_COORDINATE, MIN_BOX_SIDE

LEAST_CORRECTION = 0.015  # of a box's width or height


@compiled
def to_points(boxes: np.ndarray) -> np.ndarray:
    """(N, 4) corners to the axes that motion is measured on: centre x, centre y, log width and log height."""
    points = np.empty((len(boxes), 4))
    for i in range(len(boxes)):
        for k in range(2):
            points[i, k] = (boxes[i, k] + boxes[i, k + 2]) / 2
            points[i, k + 2] = np.log(boxes[i, k + 2] - boxes[i, k])
    return points


def to_corners(points: np.ndarray) -> np.ndarray:
    """The inverse of `to_points`."""
    half = np.exp(points[:, 2:]) / 2
    return np.hstack([points[:, :2] - half, points[:, :2] + half])


def offsets_between(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For (N, 4) points: the shift of the centre in box widths and heights, and the log ratios of the sizes."""
    offsets = targets - points
    offsets[:, :2] /= np.exp(points[:, 2:])
    return offsets


@compiled
def apply_offsets(boxes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(N, 4) boxes moved by `offsets_between`."""
    moved = np.empty((len(boxes), 4))
    for i in range(len(boxes)):
        for k in range(2):
            size = boxes[i, k + 2] - boxes[i, k]
            centre, half = boxes[i, k] + size * (0.5 + offsets[i, k]), size * np.exp(offsets[i, k + 2]) / 2
            moved[i, k], moved[i, k + 2] = centre - half, centre + half
    return moved


@inlined
def is_usable(boxes: np.ndarray, i: int) -> bool:
    """False for a box that is empty, inverted, not finite or absurdly far away."""
    sized = boxes[i, 2] - boxes[i, 0] >= MIN_BOX_SIDE and boxes[i, 3] - boxes[i, 1] >= MIN_BOX_SIDE
    return sized and max(-boxes[i, 0], -boxes[i, 1], boxes[i, 2], boxes[i, 3]) <= MAX_COORDINATE


@compiled
def usable(boxes: np.ndarray) -> np.ndarray:
    """(N,) bool: `is_usable` of every box."""
    mask = np.empty(len(boxes), np.bool_)
    for i in range(len(boxes)):
        mask[i] = is_usable(boxes, i)
    return mask


@inlined
def area(boxes: np.ndarray, i: int) -> float:
    return (boxes[i, 2] - boxes[i, 0]) * (boxes[i, 3] - boxes[i, 1])


@inlined
def intersection(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    """The area that a[i] and b[j] share."""
    width = min(a[i, 2], b[j, 2]) - max(a[i, 0], b[j, 0])
    height = min(a[i, 3], b[j, 3]) - max(a[i, 1], b[j, 1])
    return max(width, 0.0) * max(height, 0.0)


@inlined
def iou(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    """Intersection over union of a[i] and b[j]."""
    shared = intersection(a, i, b, j)
    return shared / (area(a, i) + area(b, j) - shared) if shared > 0 else 0.0


@compiled
def paired_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(N,): the IoU of each box of `a` with the same row of `b`."""
    overlaps = np.empty(len(a))
    for i in range(len(a)):
        overlaps[i] = iou(a, i, b, i)
    return overlaps


def share_inside(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    """(N,): how much of each box is in an image of that size."""
    return paired_iou(boxes, boxes.clip(0, (width, height, width, height)))


@compiled
def corrected(boxes: np.ndarray, offsets: np.ndarray, largest: float, given: np.ndarray) -> np.ndarray:
    """(N, 4) boxes moved by offsets of up to `largest`. The given box stays if it is as near as a network can tell."""
    limited = np.empty((len(boxes), 4))
    for i in range(len(boxes)):
        for k in range(4):
            limited[i, k] = min(max(offsets[i, k], -largest), largest)
    moved = apply_offsets(boxes, limited)
    for i in range(len(given)):
        close = True
        for k in range(4):
            close &= abs(moved[i, k] - given[i, k]) < LEAST_CORRECTION * (given[i, k % 2 + 2] - given[i, k % 2])
        for k in range(4 * close):
            moved[i, k] = given[i, k]
    return moved
