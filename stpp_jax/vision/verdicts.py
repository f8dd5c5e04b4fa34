"""Standardising the second look's verdicts.

The head has met a few people in a few streets. In another light, or on cars, its verdicts shift. So each is
standardised by those on the trusted boxes of its class in this video. It says less there, but does no harm.
"""

import numpy as np

from stpp_jax.networks.scorer import Inputs
from stpp_jax.point_process.ratings import RATING_NAMES
from stpp_jax.vision.networks import CORRECTION, VERDICT_NAMES, VERDICT_SIZE
from tracking.table import BoxTable, State

FEATURES = (*RATING_NAMES, *VERDICT_NAMES, "log_correction_spread")
TRUSTED = 0.8
MEMORY_BOXES = 20_000
# Until a class has shown some boxes, it is taken to have had ten with these means and mean squares.
FIRST_MOMENTS = 10 * np.array([np.ones(VERDICT_SIZE), [1.5, 1, -0.5, 0, 0, 0, 0], [4.5, 2, 0.4, 0.3, 0.1, 0.3, 0.1]])
LIMIT = 5.0  # standard deviations


def learn(moments: State, detections: BoxTable, chances: np.ndarray) -> None:
    """`moments` has, for each class, the count, sums and sums of squares of its trusted verdicts."""
    trusted = (chances > TRUSTED) & detections.verdicts.any(axis=1)
    for label in np.unique(detections.classes[trusted]):
        verdicts = detections.verdicts[trusted & (detections.classes == label)].astype(np.float64)
        sums = moments.get(str(label), FIRST_MOMENTS) + [(verdicts**power).sum(axis=0) for power in range(3)]
        moments[str(label)] = sums * min(MEMORY_BOXES / sums[0, 0], 1)


def standardised(moments: State, verdicts: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, VERDICT_SIZE) verdicts, whose corrections keep their unit, and (N,) the usual spread of those."""
    standard, spreads = np.empty(verdicts.shape), np.empty(len(verdicts))
    for label in np.unique(classes):
        count, total, squares = moments.get(str(label), FIRST_MOMENTS)
        spread = np.sqrt(np.maximum(squares / count - (total / count) ** 2, 1e-4))
        rows = classes == label
        spreads[rows] = spread[CORRECTION].mean()
        spread[CORRECTION] = 1
        standard[rows] = (verdicts[rows] - total / count) / spread
    return standard.clip(-LIMIT, LIMIT), spreads


def inputs_of(moments: State, detections: BoxTable) -> Inputs:
    """For the scorer that amends the ratings."""
    verdicts, spreads = standardised(moments, detections.verdicts, detections.classes)
    columns = *detections.ratings.T, *verdicts.T, np.log(spreads)
    return dict(zip(FEATURES, columns, strict=True)), {"prior": detections.ratings}
