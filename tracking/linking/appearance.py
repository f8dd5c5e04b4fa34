"""What tracklets look like, in the metric that the video's own tracks give to any kind of embedding."""

from typing import Any, NamedTuple, Self

import numpy as np

from tracking.association import metric
from tracking.association.metric import unit
from tracking.geometry.surroundings import surroundings
from tracking.linking.tracklets import Tracklets
from tracking.table import BoxTable

LEAST_FADING = 1e-3
BOXES_PER_TRACK = 2  # fewer say nothing of how one object varies
LONGEST_GAP = 0.15  # seconds, within what is taken for one object
SIZE = 64  # directions that are kept of an embedding
PIECE_SECONDS = 0.5
PIECE_STEPS = np.array([1, 2, 3, 5, 9])  # from a piece to those that it is compared with: about the metric's lags
MEMORY_SECONDS = 2.0  # from a tracklet's end, over which its looks are taken
TRUST = 0.7  # the share of a log likelihood ratio that counts


class Appearance(NamedTuple):
    """Of T tracklets."""

    mean: np.ndarray  # (T, D) of the whitened embeddings
    weight: np.ndarray  # (T,) of the boxes behind it
    scatter: np.ndarray  # (T,) their mean variance

    def select(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in self))


def _sparse(weights: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Any:
    from scipy import sparse  # late, since work on boxes alone need not wait for it

    return sparse.csr_array((weights, (rows, columns)), shape)


def _sums(groups: np.ndarray, weights: np.ndarray, count: int = 0) -> Any:
    """The matrix that adds up weighted rows by their (N,) groups."""
    shape = count or groups.max(initial=-1) + 1, len(groups)
    return _sparse(weights, groups, np.arange(len(groups)), shape)


def whitening(vectors: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(D, D): `metric.whitening_of`, for (N, D) vectors whose (N,) groups each show one object."""
    sums, total = _sums(groups, weights), weights.sum() + 1e-9
    errors = vectors - (sums @ vectors / (sums.sum(axis=1)[:, None] + 1e-9))[groups]
    return metric.whitening_of(errors.T * weights @ errors / total, vectors.var(axis=0).mean())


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


class Looks(NamedTuple):
    """What the looks of a whole video say about links. Only the M tracked boxes that have an embedding have a row."""

    sources: np.ndarray  # (M,) rising
    vectors: np.ndarray  # (M, SIZE at most) unit vectors in the video's metric
    weights: np.ndarray  # (M,), which add up to 1 in a usual piece of a tracklet
    tally: np.ndarray
    fps: float

    @classmethod
    def of(cls, detections: BoxTable, fps: float) -> Self | None:
        """From associated detections, if any that is on a track has an embedding."""
        if not detections.embeddings.size:
            return None
        tracks = Tracklets.of(detections.bare().replace(ids=detections.serials, sources=np.arange(len(detections))))
        table = tracks.cut(tracks.gaps > max(LONGEST_GAP * fps, 1)).table
        hidden = surroundings(table.frames, table.boxes, table.ids, table.by_frame()).hidden
        known = np.any(detections.embeddings, axis=1).take(table.sources)
        if not known.any():
            return None
        table, weights = table[known], (table.scores * (1.05 - hidden))[known] + 1e-3
        vectors = in_own_metric(unit(detections.embeddings[table.sources]), table.ids, weights)
        tally, usual_weight = _tally_of_pieces(table, vectors, weights, fps)
        sources = detections.sources[table.sources]
        order = np.argsort(sources)
        return cls(sources[order], vectors[order], weights[order] / usual_weight, tally, fps)

    def log_odds(self, tracklets: Tracklets, pairs: np.ndarray) -> np.ndarray:
        """(P,): how far the looks at the end of one tracklet, and at the start of another, speak for one object."""
        table, count = tracklets.table, len(tracklets.first)
        rows = np.searchsorted(self.sources, table.sources).clip(max=len(self.sources) - 1)
        weights = self.weights[rows] * (self.sources[rows] == table.sources)
        means, clarity = [], np.ones(len(pairs))
        for ends, side in zip((tracklets.ends, tracklets.starts), pairs.T, strict=True):
            faded = weights * np.exp(-abs(table.frames - ends[table.ids]) / (MEMORY_SECONDS * self.fps))
            sums = _sparse(faded.astype(np.float32), table.ids, rows, (count, len(self.sources)))
            means.append(unit(sums @ self.vectors)[side])
            clarity *= metric.clarity_of(sums.sum(axis=1))[side]
        seconds = (tracklets.starts[pairs[:, 1]] - tracklets.ends[pairs[:, 0]]) / self.fps
        return TRUST * metric.log_ratios(self.tally, np.vecdot(*means), seconds, clarity)


def in_own_metric(vectors: np.ndarray, tracklets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(M, SIZE at most): centred, whitened on the (M,) tracklets, and cut to the directions that then vary most."""
    weights = weights.astype(np.float32)
    vectors = (vectors - weights @ vectors / weights.sum()) @ metric.basis_for(vectors.shape[1])
    vectors = vectors @ whitening(vectors, tracklets, weights)
    return unit(vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -SIZE:])


def _tally_of_pieces(table: BoxTable, vectors: np.ndarray, weights: np.ndarray, fps: float) -> tuple[np.ndarray, float]:
    """Compares short pieces of one tracklet, and those of one time. Also gives a piece's usual weight."""
    frames = max(round(PIECE_SECONDS * fps), 1)
    span = table.frames.max() // frames + PIECE_STEPS[-1] + 1
    keys, pieces = np.unique(table.ids * span + table.frames // frames, return_inverse=True)
    sums = _sums(pieces, weights)
    usual_weight = np.median(sums.sum(axis=1)[pieces])
    whole = sums.sum(axis=1) >= usual_weight / 2
    keys, means = keys[whole], unit(sums @ vectors)[whole]

    earlier, steps = np.nonzero(np.isin(keys[:, None] + PIECE_STEPS, keys))
    later = np.searchsorted(keys, keys[earlier] + PIECE_STEPS[steps])
    order = np.argsort(keys % span, kind="stable")
    different = np.vecdot(means[order[:-1]], means[order[1:]])[np.diff(keys[order] % span) == 0]
    seconds = (PIECE_STEPS[steps] - 1) * frames / fps
    return metric.tally(np.vecdot(means[earlier], means[later]), seconds, different), float(usual_weight)
