"""How alike two tracklets look, by their whitened embeddings."""

import functools
from collections.abc import Callable

import numpy as np

from tracking.association.gallery import unit
from tracking.features import Catalogue
from tracking.linking.appearance import Appearance
from tracking.linking.candidates import Candidates
from tracking.linking.successors import best_other

LIKENESS = Catalogue()
MEMORIES = {"near": 0.4, "whole": np.inf}  # seconds from a tracklet's end over which its appearance is taken
NO_RIVAL = 1.0  # the log distance of a rival that is not there
ENOUGH_SECONDS = 2.0


@LIKENESS.feature()
def log_gap_frames(pairs: Candidates) -> np.ndarray:
    return np.log(pairs.gaps)


@LIKENESS.feature()
def both_seen(pairs: Candidates) -> np.ndarray:
    """Whether both tracklets have embeddings. The features below are not known otherwise."""
    return np.logical_and(*(side.weight > 0 for side in pairs.appearances(np.inf)))


def _of_appearances(function: Callable[[Candidates, Appearance, Appearance], np.ndarray]) -> Callable:
    @functools.wraps(function)
    def feature(pairs: Candidates, memory: float) -> np.ndarray:
        return np.where(both_seen(pairs), function(pairs, *pairs.appearances(memory)), np.nan)

    LIKENESS.feature(memory=MEMORIES)(feature)
    return function


@_of_appearances
def log_distance(pairs: Candidates, tail: Appearance, head: Appearance) -> np.ndarray:
    """Of the mean embeddings: their mean squared difference."""
    return np.log(np.square(tail.mean - head.mean).mean(axis=1) + 0.03)


@_of_appearances
def distance_over_rival(pairs: Candidates, tail: Appearance, head: Appearance) -> np.ndarray:
    """Less that of the most alike other pair of either tracklet."""
    distance = np.where(both_seen(pairs), log_distance(pairs, tail, head), NO_RIVAL)
    rivals = [np.append(distance, NO_RIVAL)[best_other(side, -distance)] for side in pairs.sides]
    return distance - np.minimum(*rivals)


@_of_appearances
def distance_over_scatter(pairs: Candidates, tail: Appearance, head: Appearance) -> np.ndarray:
    return log_distance(pairs, tail, head) - np.log(tail.scatter + head.scatter + 0.3)


@_of_appearances
def cosine(pairs: Candidates, tail: Appearance, head: Appearance) -> np.ndarray:
    return (unit(tail.mean) * unit(head.mean)).sum(axis=1)


@_of_appearances
def log_lesser_weight(pairs: Candidates, tail: Appearance, head: Appearance) -> np.ndarray:
    """How much has been seen of the side that has been seen less."""
    return np.log(np.minimum(tail.weight, head.weight).clip(max=ENOUGH_SECONDS * pairs.video.fps) + 0.1)


@_of_appearances
def log_greater_weight(pairs: Candidates, tail: Appearance, head: Appearance) -> np.ndarray:
    return np.log(np.maximum(tail.weight, head.weight).clip(max=ENOUGH_SECONDS * pairs.video.fps) + 0.1)


@_of_appearances
def log_scatter(pairs: Candidates, tail: Appearance, head: Appearance) -> np.ndarray:
    return np.log(tail.scatter + head.scatter + 0.1)


@_of_appearances
def log_distinctness(pairs: Candidates, tail: Appearance, head: Appearance) -> np.ndarray:
    """How far the two are from the video's mean."""
    return np.log((np.square(tail.mean) + np.square(head.mean)).mean(axis=1) / 2 + 0.03)
