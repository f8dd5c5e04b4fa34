"""How alike two tracklets look, as numbers of about unit size for a learned linker."""

import numpy as np
from scipy import sparse

from tracking.association.appearance import unit
from tracking.linking.rivals import best_other
from tracking.linking.tracklets import Tracklets

LIKENESS_SIZE = 17
MEMORIES = (0.4, np.inf)  # seconds from a tracklet's end over which its look is taken


def _sums(groups: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """The matrix that adds up weighted rows by their (N,) groups."""
    shape = groups.max(initial=-1) + 1, len(groups)
    return sparse.csr_array((weights, (groups, np.arange(len(groups)))), shape)


def whitening(vectors: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(D, D): takes (N, D) vectors to where those of one group differ by about 1/2 in any direction, or by less."""
    sums = _sums(groups, weights)
    errors = vectors - (sums @ vectors / (sums.sum(axis=1)[:, None] + 1e-9))[groups]
    variances, directions = np.linalg.eigh(errors.T * weights @ errors / (weights.sum() + 1e-9))
    return directions / np.sqrt(variances + variances.mean() + 1e-9)


def adapted_looks(tracks: Tracklets, looks: np.ndarray) -> np.ndarray:
    """The (N, D) looks that the tracks' `sources` index, centred and whitened on this video's own tracks."""
    own, known = looks[tracks.table.sources], looks.any(axis=1, keepdims=True)
    weights = own.any(axis=1) * tracks.table.scores
    if weights.sum() < 2 * len(tracks.first) + looks.shape[1]:
        return looks
    centre = weights @ own / weights.sum()
    return ((looks - centre) @ whitening(own, tracks.table.ids, weights) * known).astype(np.float32)


def likeness(tracklets: Tracklets, looks: np.ndarray, weights: np.ndarray, pairs: np.ndarray, fps: float) -> np.ndarray:
    """(P, LIKENESS_SIZE) from the (N, D) looks and (N,) weights of their boxes. Zero if either has not been seen."""
    table, (a, b), columns = tracklets.table, pairs.T, []
    weights = weights * looks.any(axis=1)
    known = (tracklets.total(weights) > 0)[pairs].all(axis=1)
    for memory in MEMORIES:
        sides = []
        for ends, side in ((tracklets.last, a), (tracklets.first, b)):
            fading = np.maximum(np.exp(-abs(table.frames - table.frames[ends][table.ids]) / (memory * fps)), 1e-3)
            sums = _sums(table.ids, weights * fading)
            mass = sums.sum(axis=1)
            mean = sums @ looks / (mass[:, None] + 1e-12)
            scatter = sums @ np.square(looks).mean(axis=1) / (mass + 1e-12) - np.square(mean).mean(axis=1)
            sides.append((mean[side], np.log(np.minimum(mass[side], 2 * fps) + 0.1) / 2, scatter[side]))
        means, masses, scatters = zip(*sides, strict=True)
        distance = np.where(known, np.log(np.square(means[0] - means[1]).mean(axis=1) + 0.03), 1)
        rival = np.minimum(*(np.append(distance, 1)[best_other(owners, -distance)] for owners in pairs.T))
        cosine = (unit(means[0]) * unit(means[1])).sum(axis=1)
        columns += [2 * distance + 1, 2 * (distance - rival), 4 * cosine - 1, np.minimum(*masses), np.maximum(*masses)]
        columns += [np.log(scatters[0] + scatters[1] + 0.1), np.log(np.square(means).mean(axis=(0, 2)) + 0.03)]
        columns += [distance - np.log(scatters[0] + scatters[1] + 0.3)]
    return np.column_stack([np.ones(len(pairs)), *columns]) * known[:, None]
