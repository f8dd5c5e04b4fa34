"""How a candidate link stands against those that compete for its tracklets."""

import numpy as np

from tracking.linking.successors import best_links

NO_RIVAL = -8.0


def rival_features(pairs: np.ndarray, gaps: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """(P, F) for (P, 2) pairs in order of the first, their (P,) gaps in frames and their (P,) logits."""
    count, logits = pairs.max(initial=0) + 1, np.maximum(logits, NO_RIVAL).astype(np.float64)
    chosen = np.zeros(len(pairs) + 1)
    chosen[best_links(count, pairs, logits, cutoff=-2)] = 1
    # The index -1 stands for a rival that is not there.
    scores, spans = np.append(logits, NO_RIVAL), np.append(gaps, 1)
    rivals = [best_other(owners, logits) for owners in pairs.T]
    columns = [2 * chosen[:-1] - 1]
    for owners, rival, other_side in zip(pairs.T, rivals, rivals[::-1], strict=True):
        odds = np.exp(np.minimum(logits, 20))
        columns += [
            scores[rival] / 4,
            np.tanh((logits - scores[rival]) / 4) * 2,
            np.log1p(np.maximum(np.bincount(owners, odds)[owners] - odds, 0)) / 3,
            np.tanh(np.log(spans[rival] / gaps) / 2) * (rival >= 0),
            np.where(rival >= 0, scores[other_side[rival]], NO_RIVAL) / 4,  # whether the rival has somewhere else to go
            chosen[rival],
        ]
    return np.column_stack(columns)


def best_other(owners: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """(P,): the best other pair that has the same owner, or -1."""
    order = np.lexsort((-logits, owners))
    owners, place = owners[order], np.arange(len(order))
    best = np.searchsorted(owners, owners)
    other = best + (best == place)
    rivals = np.empty_like(order)
    rivals[order] = np.where(np.append(owners, -1)[other] == owners, np.append(order, -1)[other], -1)
    return rivals
