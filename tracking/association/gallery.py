"""A running mean of each track's embeddings, which are compared by their cosine."""

import numpy as np

from tracking.association.state import aligned
from tracking.table import State

MEMORY = 0.9
# A cosine of NEUTRAL_COSINE neither helps nor hinders a match, and each unit below it costs WEIGHT.
NEUTRAL_COSINE = 0.7
WEIGHT = 10.0


def unit(vectors: np.ndarray) -> np.ndarray:
    """(N, D) vectors scaled to length 1. One that is zero or not finite becomes zero, and says nothing."""
    vectors = np.where(np.isfinite(vectors).all(axis=1, keepdims=True), vectors, 0.0)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def means_of(state: State, tracks: np.ndarray, size: int) -> np.ndarray:
    """(T, size), which is zero for a track that has shown no embedding."""
    if "gallery" not in state:
        return np.zeros((len(tracks), size))
    return aligned(state["gallery"]["means"], state["gallery"]["serials"], tracks)


def costs(state: State, tracks: np.ndarray, embeddings: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """(P,) for (P, 2) pairs of a track and a row of the (N, D) embeddings."""
    means, boxes = unit(means_of(state, tracks, embeddings.shape[1])), unit(embeddings)
    known = np.any(means, axis=1).take(pairs[:, 0]) & np.any(boxes, axis=1).take(pairs[:, 1])
    return WEIGHT * (NEUTRAL_COSINE - (means @ boxes.T)[*pairs.T]) * known


def record(state: State, tracks: np.ndarray, embeddings: np.ndarray) -> None:
    """Takes the tracks as the core's step has left them."""
    means, seen = means_of(state, tracks, embeddings.shape[1]), tracks["row"] >= 0
    means[seen] = MEMORY * means[seen] + (1 - MEMORY) * unit(embeddings[tracks["row"][seen]])
    state["gallery"] = {"serials": tracks["serial"].copy(), "means": means}
