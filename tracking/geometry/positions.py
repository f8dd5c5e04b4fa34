"""Where tracks stand on the ground.

Far from a low camera, a pixel at the feet is many centimetres along the line of sight. So each foot point is a
measurement whose doubt is carried from the image to the ground, for Kalman filters on that plane. One filter expects a
walker, one a runner and one a vehicle, and each counts as far as it has foreseen the track.
"""

import numpy as np

from tracking.geometry.ground import Ground, feet
from tracking.table import BoxTable

FOOT_NOISE = np.array([0.03, 0.05])  # box heights, across and down
NOISE_SECONDS = 0.2  # a detector repeats its error for about so long, so more frames than that tell no more
FILLED_NOISE = 3.0  # times as much, for a box that stands for no detection
FREEDOM = 4.0  # of Student's t for that noise, since a box that misses the feet is off by metres
ACCELERATIONS = np.array([0.4, 1.5, 6.0])  # for each filter, the metres a second that a velocity wanders in a second
START_SPEEDS = np.array([1.0, 4.0, 16.0])  # metres a second


def on_the_ground(boxes: BoxTable, ground: Ground) -> np.ndarray:
    """(N,) bool: the boxes whose feet are below the horizon."""
    return np.isfinite(ground.jacobians(feet(boxes.boxes))).all(axis=(1, 2))


def ground_positions(tracks: BoxTable, ground: Ground, fps: float, causal: bool = False) -> np.ndarray:
    """(N, 2) metres for tracks whose boxes are all `on_the_ground`. If `causal`, each is from the past alone."""
    rows = np.lexsort((tracks.frames, tracks.ids))
    table, positions = tracks[rows], np.empty((len(tracks), 2))
    points, heights = feet(table.boxes), table.boxes[:, 3] - table.boxes[:, 1]
    roots = ground.jacobians(points) * np.outer(heights, FOOT_NOISE)[:, None]
    discounts = np.where(table.sources < 0, FILLED_NOISE**2, 1) * max(NOISE_SECONDS * fps, 1)
    _, first, owners = np.unique(table.ids, return_index=True, return_inverse=True)
    seconds, ages = np.diff(table.frames, prepend=0) / fps, np.arange(len(rows)) - first[owners]
    means, log_likelihoods = _kalman(ground.positions(points), roots @ roots.mT, discounts, seconds, ages, causal)
    weights = np.exp(log_likelihoods - log_likelihoods.max(axis=0))
    positions[rows] = np.einsum("kn,knd->nd", weights / weights.sum(axis=0), means)
    return positions


def _kalman(
    measured: np.ndarray, noise: np.ndarray, discounts: np.ndarray, seconds: np.ndarray, ages: np.ndarray, causal: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Constant velocity, and Rauch, Tung and Striebel's way back. All tracks take their n-th step together.

    Args:
        measured: (N, 2), with each track's rows together and in time order.
        noise: (N, 2, 2) their covariances.
        discounts: (N,) how many such rows are worth one independent measurement.
        seconds: (N,) since the row before.
        ages: (N,) each row's place in its track.

    Returns:
        The K filters' (K, N, 2) positions, and their (K, N) log likelihoods of the track.
    """
    shape, discounted = (len(ACCELERATIONS), len(measured)), noise * discounts[:, None, None]
    means, spreads, log_likelihoods = np.zeros((*shape, 4)), np.zeros((*shape, 4, 4)), np.zeros(shape)
    means[..., :2], spreads[..., :2, :2] = measured, discounted
    spreads[..., 2:, 2:] = np.multiply.outer(START_SPEEDS**2, np.eye(2))[:, None]
    turns, notes = np.split(np.argsort(ages, kind="stable"), np.cumsum(np.bincount(ages))[:-1])[1:], []
    for rows in turns:
        dt = seconds[rows, None, None]
        motion = np.eye(4) + dt * np.eye(4, k=2)
        wander = np.kron(np.block([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]]), np.eye(2))
        mean, carried = np.matvec(motion, means[:, rows - 1]), motion @ spreads[:, rows - 1]
        spread = carried @ motion.mT + np.multiply.outer(ACCELERATIONS**2, wander)

        miss, doubt = measured[rows] - mean[..., :2], spread[..., :2, :2]
        wildness = (FREEDOM + _squared_deviations(miss, doubt + noise[rows])) / (FREEDOM + 2)
        doubt = doubt + wildness[..., None, None] * discounted[rows]
        gain = np.linalg.solve(doubt, spread[..., :2, :]).mT
        means[:, rows], spreads[:, rows] = mean + np.matvec(gain, miss), spread - gain @ spread[..., :2, :]
        surprise = (_squared_deviations(miss, doubt) + np.linalg.slogdet(doubt).logabsdet) / 2
        log_likelihoods[:, rows] = log_likelihoods[:, rows - 1] - surprise
        if not causal:
            notes.append((rows, mean, np.linalg.solve(spread, carried).mT))
    for rows, mean, gain in reversed(notes):
        means[:, rows - 1] += np.matvec(gain, means[:, rows] - mean)
        log_likelihoods[:, rows - 1] = log_likelihoods[:, rows]
    return means[..., :2], log_likelihoods


def _squared_deviations(vectors: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Mahalanobis's, for (..., 2) and (..., 2, 2)."""
    return np.vecdot(vectors, np.linalg.solve(covariances, vectors[..., None])[..., 0])
