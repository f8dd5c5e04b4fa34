"""How well ratings pick out the true items. `truth` and `ratings` are (N,), and `truth` may hold fractions."""

import numpy as np


def precision_recall(truth: np.ndarray, ratings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Among all items rated at least as high as each distinct rating, from the highest down. NaN if none is true."""
    _, level = np.unique(-ratings, return_inverse=True)
    hits = np.bincount(level, truth).cumsum()
    return hits / np.bincount(level).cumsum(), hits / (truth.sum() or np.nan)


def average_precision(truth: np.ndarray, ratings: np.ndarray) -> float:
    """The mean, over the true items, of the precision among all items rated as high. NaN if none is true."""
    precision, recall = precision_recall(truth, ratings)
    return float(precision @ np.diff(recall, prepend=0)) if len(truth) else float("nan")


def reliability(truth: np.ndarray, chances: np.ndarray, bins: int = 10) -> np.ndarray:
    """(K, 3) for each bin of chances that has any: their mean, the share that are true, and their number."""
    places = np.minimum(chances * bins, bins - 1).astype(int)
    counts = np.bincount(places)
    means = (np.bincount(places, values)[counts > 0] / counts[counts > 0] for values in (chances, truth))
    return np.column_stack([*means, counts[counts > 0]])
