"""Where tracks stand on the ground.

Far from a low camera, a pixel at the feet is many centimetres along the line of sight. So each foot point is a
measurement whose doubt is carried from the image to the ground, for a Kalman smoother on that plane.
"""

import numpy as np

from tracking.geometry.ground import Ground, feet
from tracking.table import BoxTable

FOOT_NOISE = np.array([0.03, 0.05])  # box heights, across and down, for boxes NOISE_SECONDS apart
NOISE_SECONDS = 0.5  # a detector repeats its error for about so long
FILLED_NOISE = 3.0  # times as much, for a box that stands for no detection
ACCELERATION = 0.5  # metres a second that a velocity wanders in a second
START_SPEED = 1.0  # metres a second


def on_the_ground(boxes: BoxTable, ground: Ground) -> np.ndarray:
    """(N,) bool: the boxes whose feet are below the horizon."""
    return np.isfinite(ground.jacobians(feet(boxes.boxes))).all(axis=(1, 2))


def ground_positions(tracks: BoxTable, ground: Ground, fps: float) -> np.ndarray:
    """(N, 2) metres, from both sides in time, for tracks whose boxes are all `on_the_ground`."""
    rows = np.lexsort((tracks.frames, tracks.ids))
    table, positions = tracks[rows], np.empty((len(tracks), 2))
    points, heights = feet(table.boxes), table.boxes[:, 3] - table.boxes[:, 1]
    spread = heights * np.where(table.sources < 0, FILLED_NOISE, 1) * np.sqrt(max(NOISE_SECONDS * fps, 1))
    roots = ground.jacobians(points) * np.outer(spread, FOOT_NOISE)[:, None]
    _, first, owners = np.unique(table.ids, return_index=True, return_inverse=True)
    seconds, ages = np.diff(table.frames, prepend=0) / fps, np.arange(len(rows)) - first[owners]
    positions[rows] = _kalman(ground.positions(points), roots @ roots.mT, seconds, ages)
    return positions


def _kalman(measured: np.ndarray, noise: np.ndarray, seconds: np.ndarray, ages: np.ndarray) -> np.ndarray:
    """Constant velocity, and Rauch, Tung and Striebel's way back. All tracks take their n-th step together.

    Args:
        measured: (N, 2), with each track's rows together and in time order.
        noise: (N, 2, 2) their covariances.
        seconds: (N,) since the row before.
        ages: (N,) each row's place in its track.
    """
    means, spreads = np.pad(measured, ((0, 0), (0, 2))), np.pad(noise, ((0, 0), (0, 2), (0, 2)))
    spreads[:, 2:, 2:] = START_SPEED**2 * np.eye(2)
    turns, notes = np.split(np.argsort(ages, kind="stable"), np.cumsum(np.bincount(ages))[:-1])[1:], []
    for rows in turns:
        dt = seconds[rows, None, None]
        motion = np.eye(4) + dt * np.eye(4, k=2)
        wander = np.kron(np.block([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]]), ACCELERATION**2 * np.eye(2))
        mean, spread = np.matvec(motion, means[rows - 1]), motion @ spreads[rows - 1] @ motion.mT + wander
        gain = np.linalg.solve(spread[:, :2, :2] + noise[rows], spread[:, :2]).mT
        notes.append((rows, mean, np.linalg.solve(spread, motion @ spreads[rows - 1]).mT))
        means[rows], spreads[rows] = mean + np.matvec(gain, measured[rows] - mean[:, :2]), spread - gain @ spread[:, :2]
    for rows, mean, gain in reversed(notes):
        means[rows - 1] += np.matvec(gain, means[rows] - mean)
    return means[:, :2]
