"""Which boxes to look at, where there are more than there is time for."""

import numpy as np

from tracking.geometry.surroundings import surroundings
from tracking.table import BoxTable

SAME_OBJECT_IOU = 0.5
LONGEST_WAIT = 1.0  # seconds, which a box that is new counts as having waited


class Attention:
    """Takes turns among the objects of one video. New and strong ones come first."""

    def __init__(self, looks_per_second: float) -> None:
        self.rate = looks_per_second
        self.boxes, self.waits = np.empty((0, 4)), np.empty(0)

    def choose(self, boxes: np.ndarray, levels: np.ndarray, dt: float) -> np.ndarray:
        """(N,) bool, for this frame's (N, 4) boxes, whose (N,) scores run from 0 to 1."""
        now, before = np.zeros(len(boxes), np.int64), BoxTable.of(np.zeros(len(self.boxes)), self.boxes)
        around = surroundings(now, boxes, now, before)
        waits = np.append(self.waits + dt, LONGEST_WAIT)[np.where(around.overlap > SAME_OBJECT_IOU, around.nearest, -1)]
        order = np.argsort(-np.minimum(waits, LONGEST_WAIT) * (levels + 0.1), kind="stable")
        chosen = np.argsort(order) < self.rate * min(dt, LONGEST_WAIT)
        waits[chosen] = 0
        self.boxes, self.waits = boxes, waits
        return chosen
