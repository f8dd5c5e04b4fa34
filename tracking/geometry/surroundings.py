"""How a box lies among the other boxes of its frame, and within the image."""

from typing import NamedTuple

import numpy as np

from tracking.compiled import compiled
from tracking.geometry.boxes import area, intersection
from tracking.geometry.neighbours import overlapping_by_frame
from tracking.table import BoxTable, Video

NOBODY = -2  # an identity that no track has, and no box that is off the tracks


class Surroundings(NamedTuple):
    """Each field is (N,)."""

    hidden: np.ndarray  # the share of the box that boxes in front of it cover, as if they were independent
    covered: np.ndarray  # the largest share that any one box covers
    overlap: np.ndarray  # the largest IoU
    nearest: np.ndarray  # the row that has it, or -1


def surroundings(frames: np.ndarray, boxes: np.ndarray, ids: np.ndarray, others: BoxTable) -> Surroundings:
    """For N boxes in any order, among the `others` (in frame order) that have another identity."""
    order = np.argsort(frames, kind="stable")
    pairs = overlapping_by_frame(boxes[order], frames[order], others.boxes, others.frames)
    pairs[:, 0] = order[pairs[:, 0]]
    return Surroundings(*_measure(pairs, boxes, ids, others.boxes, others.ids))


@compiled
def _measure(pairs: np.ndarray, boxes: np.ndarray, ids: np.ndarray, others: np.ndarray, other_ids: np.ndarray) -> tuple:
    hidden, covered, overlap = np.zeros(len(boxes)), np.zeros(len(boxes)), np.zeros(len(boxes))
    nearest = np.full(len(boxes), -1)
    for edge in range(len(pairs)):
        i, j = pairs[edge, 0], pairs[edge, 1]
        if ids[i] != other_ids[j]:
            shared = intersection(boxes, i, others, j)
            share, iou = shared / area(boxes, i), shared / (area(boxes, i) + area(others, j) - shared)
            covered[i] = max(covered[i], share)
            if others[j, 3] > boxes[i, 3]:
                hidden[i] += (1 - hidden[i]) * share
            if iou > overlap[i]:
                overlap[i], nearest[i] = iou, j
    return hidden, covered, overlap, nearest


def visibility_weights(hidden: np.ndarray | float) -> np.ndarray:
    """A box tells the less of its object's appearance, the more of it is hidden, but never nothing."""
    return np.square(1.05 - hidden)


def border_room(boxes: np.ndarray, video: Video) -> np.ndarray:
    """(N, 2): the room to the nearer side in box widths, and to top or bottom in box heights. Negative outside."""
    return np.minimum(boxes[:, :2], (video.width, video.height) - boxes[:, 2:]) / (boxes[:, 2:] - boxes[:, :2])
