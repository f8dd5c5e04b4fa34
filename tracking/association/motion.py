"""A constant-velocity Kalman filter on each axis of a box, which follows the camera and each object's manoeuvres.

The axes are those of `tracking.geometry.boxes.to_points`. Variances of x and y are in box heights squared.

The filter is a steady one, so that its velocity holds across a long gap. What it smooths away, such as a swerve or a
detector's slow error, mostly lasts into the next frame. So a box is expected at the filter's prediction plus a share of
the last box's offset from it. `tracking.association.adaptation` learns that share, and the noise levels.
"""

import numpy as np

from tracking.association.state import FLOW_COLUMNS, FLOW_ROWS
from tracking.compiled import Record, compiled, inlined
from tracking.geometry.boxes import to_points

SETTLED_HITS = 4
REDETECTED_PRESENCE = 0.3  # how far a sure sighting restores a track's presence
LOG_SIZE_LIMIT = 16.0
LARGEST_DRIFT = 4.0  # standard deviations that one residual may count for
LARGEST_SPEEDUP = 0.5  # by perspective, in one frame
ERROR_RATE = 0.2  # the weight of the latest box in a track's `error`
SHORTEST_JOLT = 1 / 30  # seconds
ON_TIME = 1.5  # usual intervals of the detector, within which a box follows on from the last
LEAP_VARIANCES = 4.0  # of a leap, so many may be noise
MOST_CORRECTION = 0.8  # of a box's distance from its expected place
JITTER_VARIANCES = 4.0  # a larger distance than this is mostly true motion
FLOW_PRIOR = 3.0  # the velocities that a place must have shown to count as much as the wider guess


@inlined
def flow_cell(track: Record, scene: Record) -> int:
    """The index into `scene.flow` of the place where a track is."""
    column = min(max(track.position[0] / scene.size[0] * FLOW_COLUMNS, 0.0), FLOW_COLUMNS - 1.0)
    row = min(max(track.position[1] / scene.size[1] * FLOW_ROWS, 0.0), FLOW_ROWS - 1.0)
    return int(row) * FLOW_COLUMNS + int(column)


@inlined
def unit(track: Record, axis: int) -> float:
    """What errors on an axis are measured in: the box's height for x and y, and 1 for the log sizes."""
    return track.height if axis < 2 else 1.0


@inlined
def noise(track: Record, scene: Record, axis: int) -> float:
    """The detector's variance for a box of this shape: a wide box has more in x."""
    return scene.noise[axis] * (track.stretch**2 if axis == 0 else 1.0)


@inlined
def variance(track: Record, scene: Record, axis: int) -> float:
    """The variance that `residual` is expected to have."""
    return track.position_variance[axis] + noise(track, scene, axis)


@inlined
def residual(track: Record, points: np.ndarray, row: int, axis: int) -> float:
    """How far a box lies from the filter's prediction."""
    return (points[row, axis] - track.position[axis]) / unit(track, axis)


@inlined
def is_steady(track: Record, scene: Record) -> bool:
    """Whether a settled track has a box now, and had one when the detector last ran."""
    return track.row >= 0 and track.hits >= SETTLED_HITS and track.unseen < ON_TIME * scene.interval


@inlined
def begin(track: Record, boxes: np.ndarray, points: np.ndarray, row: int, scene: Record) -> None:
    """A new track moves as others have in its place, as far as those agreed."""
    fitted = scene.fitted.motion
    track.width, track.height = boxes[row, 2] - boxes[row, 0], boxes[row, 3] - boxes[row, 1]
    aspect = track.width / track.height
    track.stretch = aspect / np.exp(scene.aspect)
    for k in range(4):
        track.position[k] = track.expected[k] = track.point[k] = points[row, k]
    track.origin[0], track.origin[1] = points[row, 0], points[row, 1]
    places = scene.flow[-1], scene.flow[flow_cell(track, scene)]
    for k in range(4):
        mean, square = 0.0, fitted.start_speed**2 * aspect if k < 2 else fitted.start_growth**2
        for place in places:
            weight = place.count / (place.count + FLOW_PRIOR)
            mean += weight * (place.mean[k] - mean)
            square += weight * (place.square[k] - square)
        mean *= mean**2 / square
        track.velocity[k] = mean * unit(track, k)
        track.velocity_variance[k] = fitted.start_doubt * (square - mean**2)
        track.position_variance[k] = noise(track, scene, k)
        track.error[k] = scene.error[k]


@inlined
def write_box(point: np.ndarray, boxes: np.ndarray, row: int) -> None:
    """Writes the corners of a (4,) point into boxes[row, :4]."""
    for k in range(2):
        half = np.exp(min(max(point[k + 2], -LOG_SIZE_LIMIT), LOG_SIZE_LIMIT)) / 2
        boxes[row, k], boxes[row, k + 2] = point[k] - half, point[k] + half


@compiled
def estimates(tracks: np.ndarray) -> np.ndarray:
    """(T, 4): the box where each track is thought to be."""
    boxes = np.empty((len(tracks), 4))
    for t in range(len(tracks)):
        write_box(tracks[t].position, boxes, t)
    return boxes


@inlined
def predict(tracks: np.ndarray, scene: Record, dt: float) -> np.ndarray:
    """Moves every track on by `dt` seconds, and returns the (T, 4) expected boxes."""
    fitted, boxes = scene.fitted.motion, np.empty((len(tracks), 4))
    fades, usual_aspect = (np.exp(-fitted.damping * dt), np.exp(-fitted.size_damping * dt)), np.exp(scene.aspect)
    for t in range(len(tracks)):
        track = tracks[t]
        track.age += dt
        track.unseen += dt
        track.undetected += dt
        speedup = min(max(fitted.perspective * track.velocity[3] * dt, -LARGEST_SPEEDUP), LARGEST_SPEEDUP)
        speedup *= track.misses == 0  # a guess at growth must not feed on itself
        lasting = fitted.offset_seconds / (fitted.offset_seconds + max(track.unseen - scene.interval, 0.0))
        for k in range(4):
            agility = scene.agility[k] * (1 + fitted.manoeuvre * track.drift[k] ** 2)
            if k < 2:
                track.velocity[k] *= 1 + speedup
                _advance(track, k, dt, fades[0], agility * track.stretch, fitted.wander)
            else:
                _advance(track, k, dt, fades[1], agility, fitted.size_wander)
            carried = scene.inertia[0, k] * track.offset[k] + scene.inertia[1, k] * track.swerve[k]
            track.expected[k] = track.position[k] + lasting * carried
        write_box(track.expected, boxes, t)
        track.width, track.height = max(boxes[t, 2] - boxes[t, 0], 1e-6), max(boxes[t, 3] - boxes[t, 1], 1e-6)
        track.stretch = track.width / (track.height * usual_aspect)
    return boxes


@inlined
def _advance(track: Record, k: int, dt: float, fade: float, agility: float, wander: float) -> None:
    """Kalman's prediction on one axis."""
    push, spread = agility * dt, track.velocity_variance[k] * dt
    track.position[k] += track.velocity[k] * dt
    track.velocity[k] *= fade
    track.position_variance[k] += dt * (2 * track.covariance[k] + spread + push * dt / 3 + wander)
    track.covariance[k] = fade * (track.covariance[k] + spread) + push * dt / 2
    track.velocity_variance[k] = fade**2 * track.velocity_variance[k] + push


@compiled
def carry(tracks: np.ndarray, warp: np.ndarray) -> None:
    """Takes every track along with the camera's warp, as `Video.warps` has them."""
    for track in tracks:
        for place in (track.position, track.point):
            centre = warp[0] * complex(place[0], place[1]) + warp[1]
            place[0], place[1] = centre.real, centre.imag
            for k in range(2, 4):
                place[k] += np.log(abs(warp[0]))
        velocity = warp[0] * complex(track.velocity[0], track.velocity[1])
        track.velocity[0], track.velocity[1] = velocity.real, velocity.imag


@inlined
def _allow_leap(track: Record, points: np.ndarray, row: int, scene: Record) -> None:
    """A far second box shows a fast object, and one clear of its prediction shows a rebound. Neither is an outlier."""
    for k, side in enumerate((track.width, track.height)):
        if track.unseen > 0 and (track.hits == 1 or abs(points[row, k] - track.position[k]) > side):
            excess = max(residual(track, points, row, k) ** 2 - LEAP_VARIANCES * variance(track, scene, k), 0.0)
            track.position_variance[k] += excess
            track.covariance[k] += excess / track.unseen
            track.velocity_variance[k] += excess / track.unseen**2


@inlined
def correct(track: Record, points: np.ndarray, row: int, score: float, scene: Record) -> None:
    """Kalman's update. A weak box, or one far from the prediction, counts as a noisier one."""
    fitted = scene.fitted.motion
    _allow_leap(track, points, row, scene)
    weakness = 1 + fitted.weak_noise * (1 - score) + fitted.covered_noise * track.cover**2
    following = track.unseen < ON_TIME * scene.interval
    for k in range(4):
        difference, error = points[row, k] - track.position[k], residual(track, points, row, k)
        deviations = error / np.sqrt(variance(track, scene, k))
        doubt = weakness * max(1.0, deviations**2 / fitted.outlier)
        precision = 1 / (track.position_variance[k] + noise(track, scene, k) * doubt)
        position_gain, velocity_gain = track.position_variance[k] * precision, track.covariance[k] * precision
        track.position[k] += position_gain * difference
        track.velocity[k] += velocity_gain * difference
        track.velocity_variance[k] -= velocity_gain * track.covariance[k]
        track.position_variance[k] *= 1 - position_gain
        track.covariance[k] *= 1 - position_gain

        track.residual[k], track.point[k] = error, points[row, k]
        track.drift[k] += fitted.drift_rate * (min(max(deviations, -LARGEST_DRIFT), LARGEST_DRIFT) - track.drift[k])
        offset = points[row, k] - track.position[k]
        track.offset[k], track.swerve[k] = offset, following * (offset - track.offset[k])
        if following and track.hits > 1:
            miss = (points[row, k] - track.expected[k]) / unit(track, k)
            track.error[k] += ERROR_RATE * (miss**2 - track.error[k])


@inlined
def write_corrected(track: Record, boxes: np.ndarray, row: int, scene: Record, out: np.ndarray, place: int) -> None:
    """Writes boxes[row], which the track has just taken, into out[place, :4], less its likely jitter.

    By Stein's lemma, jitter's share of a box's distance from its expected place is the ratio of their variances. So an
    exact box stays as it is, and one that has truly moved far is hardly held back.
    """
    for k in range(2):
        size, jitter = boxes[row, k + 2] - boxes[row, k], scene.fitted.motion.correction * scene.jitter[k]
        # Edges that jitter apart give their middle a quarter of the variance of their distance.
        shift = _jitter_in(track.point[k] - track.expected[k], track.error[k] * track.height**2, jitter * size**2 / 4)
        growth = size * _jitter_in(track.point[k + 2] - track.expected[k + 2], track.error[k + 2], jitter)
        out[place, k], out[place, k + 2] = boxes[row, k] - shift + growth / 2, boxes[row, k + 2] - shift - growth / 2


@inlined
def _jitter_in(miss: float, usual_square: float, jitter: float) -> float:
    return miss * jitter / max(usual_square, miss**2 / JITTER_VARIANCES, jitter / MOST_CORRECTION) if jitter else 0.0


@compiled
def correct_lost(
    tracks: np.ndarray, rows: np.ndarray, boxes: np.ndarray, scores: np.ndarray, scenes: np.ndarray
) -> None:
    """Corrects the lost tracks of (M,) rows by (M, 4) boxes where they have been seen."""
    points = to_points(boxes)
    for i in range(len(rows)):
        track = tracks[rows[i]]
        correct(track, points, i, scores[i], scenes[0])
        for k in range(4):
            track.expected[k] = track.position[k]
        track.unseen, track.misses = 0.0, 0
        track.presence += REDETECTED_PRESENCE * scores[i] * (1 - track.presence)


@inlined
def follow_camera(tracks: np.ndarray, points: np.ndarray, scene: Record) -> None:
    """Finds the jolt, in pixels, that the matched tracks have in common, and applies it to all, lost ones too."""
    fitted = scene.fitted.motion
    for k in range(2):
        total = weight = heights = count = 0.0
        for track in tracks:
            if is_steady(track, scene):
                error = points[track.row, k] - track.position[k]
                trust = 1 / (variance(track, scene, k) * track.height**2 + error**2 / fitted.outlier)
                total, weight = total + trust * error, weight + trust
                heights, count = heights + track.height, count + 1
        if count > 1:
            jolt = total / (weight + (count / (scene.camera_shake * heights)) ** 2)
            push = fitted.camera_inertia * jolt / max(scene.interval, SHORTEST_JOLT)
            for track in tracks:
                track.position[k] += jolt
                track.velocity[k] += push
                track.expected[k] += jolt * (track.row < 0)
            scene.jolt += ERROR_RATE * ((jolt * count / heights) ** 2 - scene.jolt)
