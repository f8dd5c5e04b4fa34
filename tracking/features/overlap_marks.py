"""The marks that tell how a box lies among the other boxes of its frame."""

import numpy as np

from tracking.compiled import compiled, inlined
from tracking.features import AXES
from tracking.geometry.boxes import area, intersection
from tracking.geometry.neighbours import overlapping

# The largest IoU, share of this box, and share of the other, each times the root of the other's strength.
MEASURES = ("iou", "covered", "covering")
FIELDS = {
    "stronger": MEASURES,  # with boxes of a higher score
    "weaker": MEASURES,
    "in_front": MEASURES,  # with boxes that stand lower in the image
    "rival_offset": AXES,  # to the stronger box that it doubles most
    "rival_strength": (),  # less its own
    "vote_offset": AXES,  # to the weighted mean of the boxes around it
    "crowding": (),  # the log of 1 and the sum of its IoUs
}
STEADIER_FIELDS = {"steadier": MEASURES}  # with boxes whose trails have lasted better
OWN_VOTE = 0.2
VOTING_IOU = 0.2


@inlined
def _offset(boxes: np.ndarray, i: int, j: int, axis: int) -> float:
    """From box i to box j: the centre's shift in box sizes on axes 0 and 1, and the log size ratio on 2 and 3."""
    k = axis % 2
    if axis < 2:
        return (boxes[j, k] + boxes[j, k + 2] - boxes[i, k] - boxes[i, k + 2]) / 2 / (boxes[i, k + 2] - boxes[i, k])
    return np.log((boxes[j, k + 2] - boxes[j, k]) / (boxes[i, k + 2] - boxes[i, k]))


@inlined
def _raise(largest: np.ndarray, measures: tuple[float, float, float], weight: float) -> None:
    for k in range(len(measures)):
        largest[k] = max(largest[k], measures[k] * weight)


@compiled
def write(
    marks: np.ndarray, boxes: np.ndarray, scores: np.ndarray, strengths: np.ndarray, standings: np.ndarray
) -> np.ndarray:
    """Returns (N,): how far each box doubles a stronger one."""
    doubles, votes = np.zeros(len(boxes)), np.full(len(boxes), OWN_VOTE)
    pairs = overlapping(boxes, boxes)
    for edge in range(len(pairs)):
        i, j = pairs[edge, 0], pairs[edge, 1]
        if i == j:
            continue
        mark, shared = marks[i], intersection(boxes, i, boxes, j)
        overlap = shared / (area(boxes, i) + area(boxes, j) - shared)
        measures = (overlap, shared / area(boxes, i), shared / area(boxes, j))
        weight = np.sqrt(strengths[j])
        steadier = standings[j] > standings[i]
        stronger = scores[j] > scores[i] or (scores[j] == scores[i] and steadier)
        _raise(mark.stronger, measures, weight * stronger)
        _raise(mark.weaker, measures, weight * (not stronger))
        _raise(mark.steadier, measures, weight * steadier)
        _raise(mark.in_front, measures, weight * (boxes[j, 3] > boxes[i, 3]))
        doubling = (overlap + max(measures[1], measures[2])) / 2
        if stronger and doubling > doubles[i]:
            doubles[i] = doubling
            mark.rival_strength = strengths[j] - strengths[i]
            for k in range(4):
                mark.rival_offset[k] = np.tanh(_offset(boxes, i, j, k))
        vote = overlap**2 * strengths[j]
        votes[i] += vote
        mark.crowding += overlap
        if overlap > VOTING_IOU:
            for k in range(4):
                mark.vote_offset[k] += vote * _offset(boxes, i, j, k)
    for i in range(len(boxes)):
        marks[i].crowding = np.log1p(marks[i].crowding)
        for k in range(4):
            marks[i].vote_offset[k] /= votes[i]
    return doubles
