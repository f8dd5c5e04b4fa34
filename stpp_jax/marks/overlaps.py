"""The marks that tell how a box lies among the other boxes of its frame."""

import numpy as np

from stpp_jax.marks.columns import OVERLAP, STEADIER, TRAIL
from tracking.compiled import compiled, inlined
from tracking.geometry.boxes import area, intersection
from tracking.geometry.neighbours import overlapping

# Three measures of overlap for each kind of neighbour; then the offsets to the main rival and to the neighbours' mean.
STRONGER, WEAKER, IN_FRONT = 0, 3, 9
RIVAL, VOTE, CROWDING = 12, 17, 21


@inlined
def _offset(boxes: np.ndarray, i: int, j: int, axis: int) -> float:
    """From box i to box j: the centre's shift in box sizes on axes 0 and 1, and the log size ratio on 2 and 3."""
    k = axis % 2
    if axis < 2:
        return (boxes[j, k] + boxes[j, k + 2] - boxes[i, k] - boxes[i, k + 2]) / 2 / (boxes[i, k + 2] - boxes[i, k])
    return np.log((boxes[j, k + 2] - boxes[j, k]) / (boxes[i, k + 2] - boxes[i, k]))


@compiled
def overlap_marks(
    marks: np.ndarray, boxes: np.ndarray, scores: np.ndarray, strengths: np.ndarray, standings: np.ndarray
) -> np.ndarray:
    """Writes the marks. Returns (N,): how far each box doubles a stronger one."""
    own = marks[:, OVERLAP:TRAIL]
    doubles, votes = np.zeros(len(boxes)), np.full(len(boxes), 0.2)
    pairs = overlapping(boxes, boxes)
    for edge in range(len(pairs)):
        i, j = pairs[edge, 0], pairs[edge, 1]
        if i == j:
            continue
        shared = intersection(boxes, i, boxes, j)
        overlap = shared / (area(boxes, i) + area(boxes, j) - shared)
        measures = (overlap, shared / area(boxes, i), shared / area(boxes, j))
        stronger = scores[j] > scores[i] or (scores[j] == scores[i] and standings[j] > standings[i])
        for kind, applies in (
            (STRONGER, stronger),
            (WEAKER, not stronger),
            (STEADIER, standings[j] > standings[i]),
            (IN_FRONT, boxes[j, 3] > boxes[i, 3]),
        ):
            if applies:
                for k in range(3):
                    own[i, kind + k] = max(own[i, kind + k], 3 * measures[k] * np.sqrt(strengths[j]))
        likeness = (measures[0] + max(measures[1], measures[2])) / 2
        if stronger and likeness > doubles[i]:
            doubles[i] = likeness
            own[i, RIVAL + 4] = 4 * (strengths[j] - strengths[i])
            for k in range(4):
                own[i, RIVAL + k] = 2 * np.tanh(_offset(boxes, i, j, k))
        vote = overlap**2 * strengths[j]
        votes[i] += vote
        own[i, CROWDING] += overlap
        if overlap > 0.2:
            for k in range(4):
                own[i, VOTE + k] += 8 * vote * _offset(boxes, i, j, k)
    for i in range(len(boxes)):
        own[i, CROWDING] = 2 * np.log1p(own[i, CROWDING])
        for k in range(4):
            own[i, VOTE + k] /= votes[i]
    return doubles
