"""The linker that gives each tracklet at most one successor."""

import numpy as np

from tracking.association.assignment import assign
from tracking.linking.tracklets import Tracklets


def best_successors(tracklets: Tracklets, pairs: np.ndarray, similarity: np.ndarray, cutoff: float) -> np.ndarray:
    """(T,) groups: the chains that `best_links` make."""
    count = len(tracklets.first)
    return chains(count, pairs[best_links(count, pairs, similarity, cutoff)])


def best_links(count: int, pairs: np.ndarray, similarity: np.ndarray, cutoff: float) -> np.ndarray:
    """Indices into the (P, 2) pairs: the links among `count` tracklets with the most similarity above `cutoff`."""
    chosen = assign(pairs, similarity.astype(np.float64) - cutoff, count, count)
    return chosen[chosen >= 0]


def chains(count: int, links: np.ndarray) -> np.ndarray:
    """(count,) groups: the first tracklet of each one's chain of (L, 2) links."""
    groups = np.arange(count)
    groups[links[:, 1]] = links[:, 0]
    while (groups != groups[groups]).any():
        groups = groups[groups]
    return groups


def best_other(owners: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """(P,): the best other pair that has the same one of the (P,) owners, or -1."""
    order = np.lexsort((-logits, owners))
    owners, place = owners[order], np.arange(len(order))
    best = np.searchsorted(owners, owners)
    other = best + (best == place)
    rivals = np.empty_like(order)
    rivals[order] = np.where(np.append(owners, -1)[other] == owners, np.append(order, -1)[other], -1)
    return rivals
