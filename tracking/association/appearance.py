"""What each track looks like, as extra costs for the association core."""

import numpy as np

from tracking.association.core import NO_COSTS, Associator, Frame
from tracking.errors import InputError

MEMORY = 0.9
# A cosine of NEUTRAL_COSINE neither helps nor hinders a match, and each unit below it costs WEIGHT.
NEUTRAL_COSINE = 0.7
WEIGHT = 10.0


def unit(vectors: np.ndarray) -> np.ndarray:
    """(N, D) vectors scaled to length 1. One that is zero or not finite becomes zero, and says nothing."""
    vectors = np.where(np.isfinite(vectors).all(axis=1, keepdims=True), vectors, 0.0)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def aligned(values: np.ndarray, serials: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    """The rows of `values`, which belong to the rising `serials`, in the order of `tracks`. A new track gets zeros."""
    rows = np.searchsorted(serials, tracks["serial"])
    known = np.append(serials, -1)[rows] == tracks["serial"]
    out = np.zeros((len(tracks), *values.shape[1:]), values.dtype)
    out[known] = values[rows[known]]
    return out


class Gallery:
    """`Cues` from a running mean of each track's appearance vectors, which are compared by their cosine."""

    def __init__(self) -> None:
        self.serials = np.empty(0, np.int64)
        self.vectors = np.empty((0, 0))

    def check(self, vectors: np.ndarray) -> None:
        if self.vectors.shape[1] not in (0, vectors.shape[1]):
            raise InputError(f"embeddings had {self.vectors.shape[1]} values each, and now have {vectors.shape[1]}")

    def looks_of(self, tracks: np.ndarray, size: int) -> np.ndarray:
        return aligned(self.vectors, self.serials, tracks) if self.vectors.size else np.zeros((len(tracks), size))

    def carry(self, move: np.ndarray) -> None:
        """Looks do not move."""

    def costs(self, associator: Associator, frame: Frame) -> np.ndarray:
        if not frame.embeddings.size:
            return NO_COSTS
        vectors, looks = unit(frame.embeddings), unit(self.looks_of(associator.tracks, frame.embeddings.shape[1]))
        return WEIGHT * (NEUTRAL_COSINE - looks @ vectors.T) * np.outer(looks.any(axis=1), vectors.any(axis=1))

    def update(self, tracks: np.ndarray, frame: Frame) -> None:
        if frame.embeddings.size:
            looks, seen = self.looks_of(tracks, frame.embeddings.shape[1]), tracks["row"] >= 0
            looks[seen] = MEMORY * looks[seen] + (1 - MEMORY) * unit(frame.embeddings[tracks["row"][seen]])
            self.serials, self.vectors = tracks["serial"].copy(), looks

    def arrays(self) -> dict[str, np.ndarray]:
        return {"gallery/serials": self.serials, "gallery/vectors": self.vectors}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.serials, self.vectors = arrays["gallery/serials"], arrays["gallery/vectors"]
