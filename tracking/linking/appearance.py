"""What tracklets look like, in the metric that the video's own tracks give to any kind of embedding."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from tracking.association.gallery import unit
from tracking.linking.tracklets import Tracklets
from tracking.table import BoxTable

LEAST_FADING = 1e-3
BOXES_PER_TRACK = 2  # fewer say nothing of how one object varies
LEAST_VARIATION = 0.05  # of the variance among all boxes, which the boxes of one object are taken to have at least
LEAST_DOUBT = 0.18  # of a mean cosine, as a share of the contrast between one object and two


class Appearance(NamedTuple):
    """Of T tracklets."""

    mean: np.ndarray  # (T, D) of the whitened embeddings
    weight: np.ndarray  # (T,) of the boxes behind it
    scatter: np.ndarray  # (T,) their mean variance

    def select(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in self))


def _sums(groups: np.ndarray, weights: np.ndarray, count: int = 0) -> sparse.csr_array:
    """The matrix that adds up weighted rows by their (N,) groups."""
    shape = count or groups.max(initial=-1) + 1, len(groups)
    return sparse.csr_array((weights, (groups, np.arange(len(groups)))), shape)


def whitening(vectors: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(D, D): takes (N, D) vectors to where those of one group differ by about 1/2 in any direction, or by less."""
    sums, total = _sums(groups, weights), weights.sum() + 1e-9
    errors = vectors - (sums @ vectors / (sums.sum(axis=1)[:, None] + 1e-9))[groups]
    variances, directions = np.linalg.eigh(errors.T * weights @ errors / total)
    floor = max(variances.mean(), LEAST_VARIATION * vectors.var(axis=0).mean())
    return directions / np.sqrt(variances + floor + 1e-9)


def whiten(detections: BoxTable) -> BoxTable:
    """Adds `whitened`: the embeddings, centred and whitened on the core's tracks. It is zero for any other box."""
    known = detections.embeddings.any(axis=1) & (detections.serials >= 0)
    vectors, tracks, weights = detections.embeddings[known], detections.serials[known], detections.scores[known]
    whitened = np.zeros(detections.embeddings.shape, np.float32)
    if weights.sum() > BOXES_PER_TRACK * len(np.unique(tracks)):
        centred = vectors - weights @ vectors / weights.sum()
        whitened[known] = centred @ whitening(centred, tracks, weights)
    return detections.replace(whitened=whitened)


def appearance_at(tracklets: Tracklets, ends: np.ndarray, weights: np.ndarray, memory: float) -> Appearance:
    """The boxes count by their (N,) weights, which fade over `memory` frames from the (T,) rows `ends`."""
    table = tracklets.table
    fading = np.exp(-abs(table.frames - table.frames[ends][table.ids]) / memory)
    sums = _sums(table.ids, weights * np.maximum(fading, LEAST_FADING))
    weight = sums.sum(axis=1)
    mean = sums @ table.whitened / (weight[:, None] + 1e-12)
    mean_square = sums @ np.square(table.whitened).mean(axis=1) / (weight + 1e-12)
    return Appearance(mean, weight, mean_square - np.square(mean).mean(axis=1))


def log_likelihood_ratios(tracklets: Tracklets, pairs: np.ndarray) -> np.ndarray:
    """(P,): how far the mean cosine between two tracklets' embeddings speaks for one object, and not for two.

    The video says what to expect of either: the halves of a tracklet are one object, and the boxes of a frame are not.
    """
    table = tracklets.table
    vectors = unit(table.embeddings)
    later = np.arange(len(table)) > (tracklets.first + tracklets.last)[table.ids] / 2
    sums = _sums(2 * table.ids + later, np.ones(len(table)), 2 * len(tracklets.first))
    halves, counts = (sums @ vectors).reshape(-1, 2, vectors.shape[1]), (sums @ vectors.any(axis=1)).reshape(-1, 2)
    whole, seen = halves.sum(axis=1) / np.maximum(counts.sum(axis=1, keepdims=True), 1), counts.any(axis=1)
    split = counts.all(axis=1)
    if not split.any():
        return np.zeros(len(pairs))
    same = np.vecdot(halves[split, 0], halves[split, 1]) / counts[split].prod(axis=1)

    order = np.argsort(table.frames, kind="stable")
    neighbours = np.column_stack([table.ids[order[:-1]], table.ids[order[1:]]])[np.diff(table.frames[order]) == 0]
    neighbours = np.unique(neighbours[seen[neighbours].all(axis=1)], axis=0)
    different = np.vecdot(*whole[neighbours.T]) if len(neighbours) else same / 2
    contrast = max(same.mean() - different.mean(), 0)
    variance = (same.var() + different.var()) / 2 + (LEAST_DOUBT * contrast) ** 2 + 1e-6
    above_halfway = (np.vecdot(*whole[pairs.T]) - different.mean()).clip(0, contrast) - contrast / 2
    return above_halfway * contrast / variance * seen[pairs].all(axis=1)
