"""Which ground-truth box each detection stands for."""

from typing import NamedTuple, Self

import numpy as np

from tracking.association.assignment import assign
from tracking.geometry.boxes import paired_iou
from tracking.geometry.neighbours import overlapping_by_frame
from tracking.io.rules import DISTRACTORS, PEDESTRIAN
from tracking.table import BoxTable

MATCH_IOU = 0.5
EPSILON = float(np.finfo(float).eps)  # by which TrackEval lets a similarity fall short of a threshold
TIE_MARGIN = 1e-10  # a match that another overtakes once it loses this share of its gains was a tie


def counted(truth: BoxTable) -> np.ndarray:
    """(G,) bool: the ground-truth boxes that a tracker must find."""
    return (truth.classes == PEDESTRIAN) & (truth.scores != 0)


def overlaps(a: BoxTable, b: BoxTable) -> tuple[np.ndarray, np.ndarray]:
    """(P, 2) rows of `a` and `b` that overlap in one frame, in order of the first, and their (P,) IoU."""
    pairs = overlapping_by_frame(a.boxes, a.frames, b.boxes, b.frames)
    return pairs, paired_iou(a.boxes.take(pairs[:, 0], axis=0), b.boxes.take(pairs[:, 1], axis=0))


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
    is_distractor, aside = np.isin(truth.classes, DISTRACTORS), np.zeros(len(boxes), bool)
    if is_distractor.any():
        close = Pairs.by_overlap(truth, boxes).at_least(MATCH_IOU)
        true, found = close.rows[close.best(close.similarity)].T
        aside[found] = is_distractor[true]
    return aside


class Pairs(NamedTuple):
    """The P pairs of a true box and a found one that are in one frame, and at all alike."""

    true_frames: np.ndarray  # (G,) sorted
    found_frames: np.ndarray  # (N,) sorted
    rows: np.ndarray  # (P, 2) into those, in order of the first
    similarity: np.ndarray  # (P,) from 0 to 1

    @classmethod
    def by_overlap(cls, truth: BoxTable, found: BoxTable) -> Self:
        return cls(truth.frames, found.frames, *overlaps(truth, found))

    @property
    def frames(self) -> np.ndarray:
        return self.true_frames[self.rows[:, 0]]

    def at_least(self, threshold: float) -> Self:
        kept = self.similarity >= threshold - EPSILON
        return self._replace(rows=self.rows.compress(kept, axis=0), similarity=self.similarity[kept])

    def in_frame(self, frame: int, pairs: slice) -> Self:
        """That frame's `pairs`, with its boxes counted from 0."""
        true, found = (frames.searchsorted((frame, frame + 1)) for frames in self[:2])
        frames = self.true_frames[true[0] : true[1]], self.found_frames[found[0] : found[1]]
        return type(self)(*frames, self.rows[pairs] - (true[0], found[0]), self.similarity[pairs])

    def best(self, gains: np.ndarray) -> np.ndarray:
        """(P,) bool: the one-to-one match with the most of the positive (P,) gains, as TrackEval would choose it."""
        chosen = self._assign(gains)
        tied = self._assign(gains * (1 - TIE_MARGIN * chosen)) != chosen
        if tied.any():
            frames = self.frames
            for frame in np.unique(frames[tied]):
                here = slice(*frames.searchsorted((frame, frame + 1)))
                chosen[here] = self.in_frame(frame, here)._best_of_equals(gains[here])
        return chosen

    def _assign(self, gains: np.ndarray) -> np.ndarray:
        choices = assign(self.rows, gains, len(self.true_frames), len(self.found_frames))
        return choices[self.rows[:, 0]] == np.arange(len(gains))

    def _best_of_equals(self, gains: np.ndarray) -> np.ndarray:
        """In a tie, as between twin boxes, the solver decides. So such a frame goes to TrackEval's, which is dense."""
        from scipy.optimize import linear_sum_assignment

        costs = np.zeros((len(self.true_frames), len(self.found_frames)))
        costs[*self.rows.T] = -gains
        chosen = np.zeros(costs.shape, bool)
        chosen[linear_sum_assignment(costs)] = True
        return chosen[*self.rows.T]
