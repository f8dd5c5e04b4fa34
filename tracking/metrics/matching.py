"""Which ground-truth box each detection stands for."""

import numpy as np

from tracking.association.assignment import assign
from tracking.geometry.boxes import paired_iou
from tracking.geometry.neighbours import overlapping_by_frame
from tracking.io.rules import DISTRACTORS, PEDESTRIAN
from tracking.table import BoxTable

MATCH_IOU = 0.5


def counted(truth: BoxTable) -> np.ndarray:
    """(G,) bool: the ground-truth boxes that a tracker must find."""
    return (truth.classes == PEDESTRIAN) & (truth.scores != 0)


def overlaps(a: BoxTable, b: BoxTable) -> tuple[np.ndarray, np.ndarray]:
    """(P, 2) rows of `a` and `b` that overlap in one frame, in order of the first, and their (P,) IoU."""
    pairs = overlapping_by_frame(a.boxes, a.frames, b.boxes, b.frames)
    return pairs, paired_iou(a.boxes[pairs[:, 0]], b.boxes[pairs[:, 1]])


def match(boxes: BoxTable, truth: BoxTable, min_iou: float = MATCH_IOU) -> np.ndarray:
    """(N,): the row of `truth` that each box takes in the one-to-one match with the most total IoU, or -1."""
    pairs, ious = overlaps(boxes, truth)
    chosen = assign(pairs, np.where(ious >= min_iou - 1e-12, ious, 0.0), len(boxes), len(truth))
    return np.append(pairs[:, 1], -1)[chosen]


def nearest(boxes: BoxTable, others: BoxTable) -> tuple[np.ndarray, np.ndarray]:
    """(N,) the row of `others` that each box overlaps most, or -1, and (N,) that IoU."""
    pairs, ious = overlaps(boxes, others)
    order = np.argsort(ious, kind="stable")
    rows, best = np.full(len(boxes), -1), np.zeros(len(boxes))
    rows[pairs[order, 0]], best[pairs[order, 0]] = pairs[order, 1], ious[order]
    return rows, best


def on_distractor(boxes: BoxTable, truth: BoxTable) -> np.ndarray:
    """(N,) bool: the boxes that the benchmark sets aside. They are matched against boxes of every class."""
    return np.append(np.isin(truth.classes, DISTRACTORS), False)[match(boxes, truth)]
