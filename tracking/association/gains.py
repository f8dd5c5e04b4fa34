"""Which boxes each track could take, and what it would gain by each."""

import numpy as np

from tracking.association import motion
from tracking.compiled import Record, compiled, inlined
from tracking.geometry.boxes import iou

# The weights of the terms of a gain, which is roughly the log odds that a track and a box belong together.
OVERLAP_WEIGHT = 6.0
SPREAD_WEIGHT = 0.3
YOUTH_WEIGHT = 2.2
TAILS = 10.0


@compiled
def search_areas(tracks: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The (T, 4) predicted boxes, grown by the doubt about where they are."""
    areas = np.empty_like(predicted)
    for t in range(len(tracks)):
        for k in range(2):
            margin = min(np.sqrt(tracks[t].position_variance[k]), 1.0) * tracks[t].height
            areas[t, k], areas[t, k + 2] = predicted[t, k] - margin, predicted[t, k + 2] + margin
    return areas


@inlined
def _prior(track: Record, scene: Record) -> float:
    """A track that is young, or has long been lost, has less claim to any box."""
    if track.unseen > scene.patience:
        return -np.inf
    spread, least = 1.0, 1.0
    for k in range(4):
        spread, least = spread * motion.variance(track, scene, k), least * scene.noise[k]
    return scene.match_bias - SPREAD_WEIGHT * np.log(spread / least) - YOUTH_WEIGHT / track.hits


@inlined
def _misfit(track: Record, points: np.ndarray, row: int, scene: Record) -> float:
    """Minus the log of Student's t on each axis, since detectors err with heavy tails, and on the lower edge.

    That edge tells depth, and stays put while the rest of a box changes with the pose.
    """
    drop = motion.residual(track, points, row, 1) + motion.residual(track, points, row, 3) / 2
    root = np.sqrt(1 + drop**2 / motion.variance(track, scene, 1))
    product = root * np.sqrt(root)  # the edge has three quarters of an axis's weight
    for k in range(4):
        product *= 1 + motion.residual(track, points, row, k) ** 2 / (TAILS * motion.variance(track, scene, k))
    return np.log(product)


@compiled
def match_gains(
    tracks: np.ndarray,
    predicted: np.ndarray,
    pairs: np.ndarray,
    boxes: np.ndarray,
    points: np.ndarray,
    scores: np.ndarray,
    levels: np.ndarray,
    classes: np.ndarray,
    scene: Record,
    allowance: float,
) -> np.ndarray:
    """(P,) for the (P, 2) pairs of track and box. One that loses more than `allowance` may get -inf."""
    priors, merits, gains = np.empty(len(tracks)), np.empty(len(boxes)), np.full(len(pairs), -np.inf)
    for t in range(len(tracks)):
        priors[t] = _prior(tracks[t], scene)
    for row in range(len(boxes)):
        merits[row] = scene.score_weight * np.log(scores[row] + 1e-3) if scores[row] >= scene.min_score else -np.inf
    for edge in range(len(pairs)):
        t, row = pairs[edge, 0], pairs[edge, 1]
        track = tracks[t]
        gain = priors[t] + merits[row] + OVERLAP_WEIGHT * iou(predicted, t, boxes, row)
        gain -= scene.level_weight * abs(levels[row] - track.level)
        if gain > -allowance and track.label == classes[row]:
            gains[edge] = gain - _misfit(track, points, row, scene)
    return gains
