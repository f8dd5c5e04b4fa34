"""A constant-velocity Kalman filter on each axis of a box, which follows the camera and tunes itself to the video.

The axes are those of `tracking.geometry.boxes.to_points`. Variances of x and y are in box heights squared.
"""

import numpy as np

from tracking.association.state import AGILITY
from tracking.compiled import Record, compiled, inlined
from tracking.geometry.boxes import to_points

LIVELINESS = (1.0, 0.13, 0.05, 0.05)  # each axis's share of the scene's agility
WANDER = (7e-5, 7e-5, 0.012, 0.012)  # the variance that a position gains in a second, apart from its velocity
START_SPEED = 0.8  # the spread of a new track's horizontal velocity, in box heights a second
DAMPING = 0.12  # the rate at which a velocity fades
WEAK_NOISE = 7.0  # how much noisier a box of score 0 is than one of score 1
OUTLIER = 13.0  # a residual of more variances than this counts for less
CAMERA_INERTIA = 0.6  # the share of a jolt that goes on in later frames
# A tuned filter's squared residuals have this mean, in variances; and successive ones have this correlation in sign.
USUAL_RESIDUAL, USUAL_LAG = 0.69, 0.58
SETTLED_HITS = 4
REDETECTED_PRESENCE = 0.3  # how far a sure sighting restores a track's presence
LOG_SIZE_LIMIT = 16.0
LARGEST_RESIDUAL = 3.0  # variances, as far as adaptation goes
NOISE_RANGE = (1e-4, 0.1)
AGILITY_RANGE = (AGILITY / 10, AGILITY * 100)
EARLY_HASTE = 8.0  # adaptation is so much quicker at first, since the first guess may be far off
SHORTEST_JOLT = 1 / 30  # seconds


@inlined
def begin(track: Record, points: np.ndarray, row: int, scene: Record) -> None:
    for k in range(4):
        track.position[k] = points[row, k]
        track.position_variance[k] = scene.noise[k]
        track.velocity_variance[k] = START_SPEED**2 * LIVELINESS[k]


@inlined
def write_box(track: Record, boxes: np.ndarray, row: int) -> None:
    """Writes the corners of the track's estimate into boxes[row, :4]."""
    for k in range(2):
        half = np.exp(min(max(track.position[k + 2], -LOG_SIZE_LIMIT), LOG_SIZE_LIMIT)) / 2
        boxes[row, k], boxes[row, k + 2] = track.position[k] - half, track.position[k] + half


@compiled
def estimates(tracks: np.ndarray) -> np.ndarray:
    """(T, 4): the box where each track is thought to be."""
    boxes = np.empty((len(tracks), 4))
    for t in range(len(tracks)):
        write_box(tracks[t], boxes, t)
    return boxes


@compiled
def predict(tracks: np.ndarray, scene: Record, dt: float) -> np.ndarray:
    """Moves every track on by `dt` seconds, and returns the (T, 4) predicted boxes."""
    boxes, fade = np.empty((len(tracks), 4)), np.exp(-DAMPING * dt)
    for t in range(len(tracks)):
        track = tracks[t]
        track.age += dt
        track.unseen += dt
        track.undetected += dt
        for k in range(4):
            push, spread = scene.agility * LIVELINESS[k] * dt, track.velocity_variance[k] * dt
            track.position[k] += track.velocity[k] * dt
            track.velocity[k] *= fade
            track.position_variance[k] += dt * (2 * track.covariance[k] + spread + push * dt / 3 + WANDER[k])
            track.covariance[k] = fade * (track.covariance[k] + spread) + push * dt / 2
            track.velocity_variance[k] = fade**2 * track.velocity_variance[k] + push
        write_box(track, boxes, t)
        track.height = max(boxes[t, 3] - boxes[t, 1], 1e-6)
    return boxes


@compiled
def carry(tracks: np.ndarray, warp: np.ndarray) -> None:
    """Takes every track along with the camera's warp, as `Video.warps` has them."""
    for track in tracks:
        centre = warp[0] * complex(track.position[0], track.position[1]) + warp[1]
        velocity = warp[0] * complex(track.velocity[0], track.velocity[1])
        track.position[0], track.position[1] = centre.real, centre.imag
        track.velocity[0], track.velocity[1] = velocity.real, velocity.imag
        for k in range(2, 4):
            track.position[k] += np.log(abs(warp[0]))


@inlined
def residual(track: Record, points: np.ndarray, row: int, axis: int) -> float:
    """How far a box lies from the prediction: in box heights for x and y, and as a log ratio for the size."""
    difference = points[row, axis] - track.position[axis]
    return difference / track.height if axis < 2 else difference


@inlined
def variance(track: Record, scene: Record, axis: int) -> float:
    """The variance that `residual` is expected to have."""
    return track.position_variance[axis] + scene.noise[axis]


@inlined
def correct(track: Record, points: np.ndarray, row: int, score: float, scene: Record) -> None:
    """Kalman's update. A weak box, or one far from the prediction, counts as a noisier one."""
    for k in range(4):
        error, difference = residual(track, points, row, k), points[row, k] - track.position[k]
        doubt = (1 + WEAK_NOISE * (1 - score)) * max(1.0, error**2 / (OUTLIER * variance(track, scene, k)))
        precision = 1 / (track.position_variance[k] + scene.noise[k] * doubt)
        position_gain, velocity_gain = track.position_variance[k] * precision, track.covariance[k] * precision
        track.position[k] += position_gain * difference
        track.velocity[k] += velocity_gain * difference
        track.velocity_variance[k] -= velocity_gain * track.covariance[k]
        track.position_variance[k] *= 1 - position_gain
        track.covariance[k] *= 1 - position_gain
        track.residual[k] = error


@compiled
def correct_lost(
    tracks: np.ndarray, rows: np.ndarray, boxes: np.ndarray, scores: np.ndarray, scenes: np.ndarray
) -> None:
    """Corrects the lost tracks of (M,) rows by (M, 4) boxes where they have been seen."""
    points = to_points(boxes)
    for i in range(len(rows)):
        track = tracks[rows[i]]
        correct(track, points, i, scores[i], scenes[0])
        track.unseen = 0.0
        track.presence += REDETECTED_PRESENCE * scores[i] * (1 - track.presence)


@inlined
def _is_steady(track: Record, dt: float) -> bool:
    return track.row >= 0 and track.hits >= SETTLED_HITS and track.unseen < 1.5 * dt


@compiled
def follow_camera(tracks: np.ndarray, points: np.ndarray, scene: Record, dt: float) -> None:
    """Finds the jolt, in pixels, that the matched tracks have in common, and applies it to all, lost ones too."""
    for k in range(2):
        total = weight = heights = count = 0.0
        for track in tracks:
            if _is_steady(track, dt):
                error, expected = residual(track, points, track.row, k), variance(track, scene, k)
                trust = 1 / ((expected + error**2 / OUTLIER) * track.height**2)
                total, weight = total + trust * error * track.height, weight + trust
                heights, count = heights + track.height, count + 1
        jolt = total / (weight + (count / (scene.camera_shake * heights)) ** 2) if count > 1 else 0.0
        push = CAMERA_INERTIA * jolt / max(dt, SHORTEST_JOLT)
        for track in tracks:
            track.position[k] += jolt
            track.velocity[k] += push


@compiled
def adapt(tracks: np.ndarray, points: np.ndarray, scene: Record, dt: float) -> None:
    """Large residuals mean a noisy detector, and residuals that keep their sign mean agile objects."""
    excess, lag, count = np.zeros(4), 0.0, 0
    for track in tracks:
        if _is_steady(track, dt):
            for k in range(4):
                size = residual(track, points, track.row, k) ** 2 / variance(track, scene, k)
                excess[k] += min(size, LARGEST_RESIDUAL) - USUAL_RESIDUAL
            lag += np.sign(residual(track, points, track.row, 0) * track.residual[0]) - USUAL_LAG
            count += 1
    rate = min(scene.adaptation * dt * (1 + EARLY_HASTE / (1 + scene.clock)), 0.5) / (count + 2)
    for k in range(4):
        scene.noise[k] = min(max(scene.noise[k] * (1 + rate * excess[k]), NOISE_RANGE[0]), NOISE_RANGE[1])
    scene.agility = min(max(scene.agility * (1 + rate * lag), AGILITY_RANGE[0]), AGILITY_RANGE[1])
