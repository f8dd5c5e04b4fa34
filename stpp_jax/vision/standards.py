"""Holding each verdict against those on the trusted boxes of its class, in this video.

The head has met a few people in a few streets. In another light, or on cars, its verdicts shift. Measured against the
video's own good boxes, they say less there, but do not turn against them.
"""

import numpy as np

from stpp_jax.vision.networks import CORRECTION, VERDICT_SIZE

# A standard verdict is the verdict itself, then: the spread of trusted corrections, and 1 for a box that was looked at.
SPREAD, LOOKED = VERDICT_SIZE, VERDICT_SIZE + 1
STANDARD_SIZE = VERDICT_SIZE + 2
TRUSTED = 0.8
MEMORY_BOXES = 20_000
# Until a class has shown some boxes, it is taken to have had these: their number, sums and sums of squares.
FIRST_GUESS = 10 * np.array([np.ones(VERDICT_SIZE), [1.5, 1, -0.5, 0, 0, 0, 0], [4.5, 2, 0.4, 0.3, 0.1, 0.3, 0.1]])


class Standards:
    """For each class of `labels`, `sums` like FIRST_GUESS."""

    def __init__(self) -> None:
        self.labels, self.sums = np.empty(0, np.int64), np.empty((0, *FIRST_GUESS.shape))

    def _of(self, label: int) -> np.ndarray:
        if label not in self.labels:
            self.labels, self.sums = np.append(self.labels, label), np.concatenate([self.sums, [FIRST_GUESS]])
        return self.sums[np.argmax(self.labels == label)]

    def learn(self, verdicts: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> None:
        """From (N, VERDICT_SIZE) verdicts, zero where a box was not looked at, and the boxes' (N,) ratings."""
        trusted = (scores > TRUSTED) & verdicts.any(axis=1)
        for label in np.unique(classes[trusted]).tolist():
            own, sums = verdicts[trusted & (classes == label)].astype(np.float64), self._of(label)
            sums += [(own**power).sum(axis=0) for power in range(3)]
            sums *= min(MEMORY_BOXES / sums[0, 0], 1)

    def apply(self, verdicts: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """(N, STANDARD_SIZE), zero where a box was not looked at. Corrections keep their unit."""
        out, looked = np.zeros((len(verdicts), STANDARD_SIZE), np.float32), verdicts.any(axis=1)
        for label in np.unique(classes[looked]).tolist():
            rows, (count, total, squares) = looked & (classes == label), self._of(label)
            spread = np.sqrt(np.maximum(squares / count - (total / count) ** 2, 1e-4))
            out[rows, SPREAD], out[rows, LOOKED] = np.log(2 * spread[CORRECTION].mean()), 1
            spread[CORRECTION] = 1
            out[rows, :VERDICT_SIZE] = (verdicts[rows] - total / count) / spread
        return out.clip(-5, 5)
