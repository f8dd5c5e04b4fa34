"""What tracklets look like, in the metric that the video's own tracks give to any kind of embedding."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from tracking.linking.tracklets import Tracklets

LEAST_FADING = 1e-3
BOXES_PER_TRACK = 2  # fewer say nothing of how one object varies
LEAST_VARIATION = 0.05  # of the variance among all boxes, which the boxes of one object are taken to have at least


class Appearance(NamedTuple):
    """Of T tracklets."""

    mean: np.ndarray  # (T, D) of the whitened embeddings
    weight: np.ndarray  # (T,) of the boxes behind it
    scatter: np.ndarray  # (T,) their mean variance

    def select(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in self))


def _sums(groups: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """The matrix that adds up weighted rows by their (N,) groups."""
    shape = groups.max(initial=-1) + 1, len(groups)
    return sparse.csr_array((weights, (groups, np.arange(len(groups)))), shape)


def whitening(vectors: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(D, D): takes (N, D) vectors to where those of one group differ by about 1/2 in any direction, or by less."""
    sums, total = _sums(groups, weights), weights.sum() + 1e-9
    errors = vectors - (sums @ vectors / (sums.sum(axis=1)[:, None] + 1e-9))[groups]
    variances, directions = np.linalg.eigh(errors.T * weights @ errors / total)
    floor = max(variances.mean(), LEAST_VARIATION * vectors.var(axis=0).mean())
    return directions / np.sqrt(variances + floor + 1e-9)


def whiten(tracks: Tracklets) -> Tracklets:
    """Adds `whitened`: the embeddings, centred and whitened on these tracks. A box without one keeps its zeros."""
    table = tracks.table
    known = table.embeddings.any(axis=1)
    whitened, weights = np.zeros(table.embeddings.shape, np.float32), table.scores[known]
    if weights.sum() > BOXES_PER_TRACK * len(np.unique(table.ids[known])):
        centred = table.embeddings[known] - weights @ table.embeddings[known] / weights.sum()
        whitened[known] = centred @ whitening(centred, table.ids[known], weights)
    return tracks._replace(table=table.replace(whitened=whitened))


def appearance_at(tracklets: Tracklets, ends: np.ndarray, weights: np.ndarray, memory: float) -> Appearance:
    """The boxes count by their (N,) weights, which fade over `memory` frames from the (T,) rows `ends`."""
    table = tracklets.table
    fading = np.exp(-abs(table.frames - table.frames[ends][table.ids]) / memory)
    sums = _sums(table.ids, weights * np.maximum(fading, LEAST_FADING))
    weight = sums.sum(axis=1)
    mean = sums @ table.whitened / (weight[:, None] + 1e-12)
    mean_square = sums @ np.square(table.whitened).mean(axis=1) / (weight + 1e-12)
    return Appearance(mean, weight, mean_square - np.square(mean).mean(axis=1))
