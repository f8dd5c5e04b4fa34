"""What the association core learns from the video itself: how things move, and what the detector is like."""

import numpy as np

from tracking.association import motion
from tracking.association.fitted import rough_log
from tracking.association.state import LEVEL_BINS
from tracking.compiled import Record, inlined

USUAL_RESIDUAL = 0.69  # the mean square of a normal variable, once it is cut off at LARGEST_RESIDUAL
LARGEST_RESIDUAL = 3.0
NOISE_RANGE = (1e-4, 0.1)
AGILITY_RANGE = (1e-3, 300.0)
MEMORY = 1000.0  # boxes, after which the video's earlier ones begin to be forgotten
FLOW_MEMORY = 30.0  # fewer, since the flow changes whenever the camera turns
CADENCE_MEMORY = 10.0  # runs of the detector
MOST_SAMPLES = 4  # tracks that are learned from in one frame. More would cost time, and tell little
INERTIA_PRIOR = 3.0  # the weight of the guess that no offset lasts
ROUNDING = 1 / 6  # the variance of a length between two edges that were rounded to whole pixels
CHANCE_REVERSAL = 0.1  # sizes that change at random may seem to have this much of a jitter's correlation


@inlined
def _average(mean: float, value: float, count: float, memory: float) -> float:
    """A running mean, once it has taken its `count`-th value."""
    return mean + (value - mean) / min(count, memory)


@inlined
def level_bin(level: float) -> int:
    return min(int(level * LEVEL_BINS), LEVEL_BINS - 1)


@inlined
def doubt_of(level: float) -> float:
    """Tells 0.99 from 0.999, which some detectors mean very differently."""
    return rough_log(1.001 - level)


@inlined
def share(tally: np.ndarray) -> float:
    """The mean in a (2,) count and mean, drawn towards a half while the count is small."""
    return (tally[0] * tally[1] + 1) / (tally[0] + 2)


@inlined
def first_guess(scene: Record, points: np.ndarray, levels: np.ndarray) -> None:
    """Takes the shape of the objects from the strongest of a video's first (N, 4) points."""
    fitted, best = scene.fitted.motion, 0
    for i in range(len(levels)):  # Numba's argmax would load scipy.linalg in every run
        best = i if levels[i] > levels[best] else best
    scene.aspect, scene.log_height = points[best, 2] - points[best, 3], points[best, 3]
    aspect = np.exp(scene.aspect)
    scene.noise[0] = min(max(scene.noise[2] * aspect**2 / 2, NOISE_RANGE[0]), NOISE_RANGE[1])
    for k in range(4):
        scene.agility[k] = fitted.start_agility * aspect if k < 2 else fitted.size_agility


@inlined
def learn_cadence(scene: Record) -> None:
    """For a frame that has boxes. A geometric mean is little moved by one long silence."""
    if scene.runs and scene.silence != scene.interval:
        scene.interval *= (scene.silence / scene.interval) ** (1 / min(scene.runs, CADENCE_MEMORY))
    scene.runs += 1
    scene.silence = 0.0


@inlined
def learn_motion(tracks: np.ndarray, points: np.ndarray, scene: Record) -> None:
    """Learns from a few of the matched tracks, ahead of their update. They take turns."""
    fitted, count = scene.fitted.motion, 0
    first = scene.runs * MOST_SAMPLES % max(len(tracks), 1)
    steady_rate = scene.adaptation * min(scene.interval, 1.0) / MOST_SAMPLES
    for turn in range(first, first + len(tracks)):
        track = tracks[turn if turn < len(tracks) else turn - len(tracks)]
        if count < MOST_SAMPLES and motion.is_steady(track, scene):
            count += 1
            scene.samples += 1
            early_rate = (scene.adaptation > 0) * fitted.quick_start / (scene.samples + 20)
            _tune_filter(track, points, scene, min(steady_rate + early_rate, 0.3))
            _add_moments(track, points, scene)
            _add_wobbles(track, points, scene)
            _add_flow(track, scene.flow[-1])
            _add_flow(track, scene.flow[motion.flow_cell(track, scene)])
    if count:
        _solve_inertia(scene)
        _solve_jitter(scene)


@inlined
def _tune_filter(track: Record, points: np.ndarray, scene: Record, rate: float) -> None:
    """Large residuals mean a noisy detector, and residuals that keep their sign mean agile objects."""
    for k in range(4):
        error = motion.residual(track, points, track.row, k)
        excess = min(error**2 / motion.variance(track, scene, k), LARGEST_RESIDUAL) - USUAL_RESIDUAL
        scene.noise[k] = min(max(scene.noise[k] * (1 + rate * excess), NOISE_RANGE[0]), NOISE_RANGE[1])
        lag = np.sign(error * track.residual[k]) - scene.fitted.motion.usual_lag
        scene.agility[k] = min(max(scene.agility[k] * (1 + rate * lag), AGILITY_RANGE[0]), AGILITY_RANGE[1])
        own = min(track.error[k], 4 * scene.error[k] + 1e-6)  # one wild object should not speak for all
        scene.error[k] = _average(scene.error[k], own, scene.samples, FLOW_MEMORY)


@inlined
def _add_moments(track: Record, points: np.ndarray, scene: Record) -> None:
    """Each sample is weighted down by its size, so that outliers count no more than others."""
    sums, kept = scene.moments, 1 - 1 / MEMORY
    for k in range(4):
        offset, swerve, error = track.offset[k], track.swerve[k], points[track.row, k] - track.position[k]
        weight = 1 / (scene.noise[k] * motion.unit(track, k) ** 2 + (offset**2 + swerve**2 + error**2) / 4)
        sums[0, k] = kept * sums[0, k] + weight * offset * offset
        sums[1, k] = kept * sums[1, k] + weight * offset * swerve
        sums[2, k] = kept * sums[2, k] + weight * swerve * swerve
        sums[3, k] = kept * sums[3, k] + weight * offset * error
        sums[4, k] = kept * sums[4, k] + weight * swerve * error


@inlined
def _solve_inertia(scene: Record) -> None:
    """Ridge regression, by Cramer's rule."""
    sums = scene.moments
    for k in range(4):
        offsets, both, swerves = sums[0, k] + INERTIA_PRIOR, sums[1, k], sums[2, k] + INERTIA_PRIOR
        determinant = offsets * swerves - both**2
        scene.inertia[0, k] = (swerves * sums[3, k] - both * sums[4, k]) / determinant
        scene.inertia[1, k] = (offsets * sums[4, k] - both * sums[3, k]) / determinant


@inlined
def _add_wobbles(track: Record, points: np.ndarray, scene: Record) -> None:
    """Jitter shows in a box's size, which neither speed nor a shaking camera changes: each change is soon undone."""
    sums, kept = scene.wobbles, 1 - 1 / MEMORY
    for k in range(2):
        wobble, before = wobble_of(track, points, k), track.wobble[k]
        square, rounding = (wobble**2 + before**2) / 2, ROUNDING / (track.height if k else track.width) ** 2
        weight = 1 / (1 + square / (8 * scene.noise[k + 2]))
        sums[0, k] = kept * sums[0, k] + weight
        sums[1, k] = kept * sums[1, k] + weight * square
        sums[2, k] = kept * sums[2, k] + weight * (wobble * before + rounding)


@inlined
def wobble_of(track: Record, points: np.ndarray, k: int) -> float:
    """The change of log width or height, less the predicted one, ahead of a matched track's update."""
    return points[track.row, k + 2] - track.position[k + 2] - track.offset[k + 2]


@inlined
def _solve_jitter(scene: Record) -> None:
    """Jitter's variance is minus the covariance of successive changes. What could be chance is left out.

    Boxes that all have the highest score are somebody's labels, and are taken to be exact.
    """
    sums = scene.wobbles
    for k in range(2):
        by_chance = (CHANCE_REVERSAL + 2 / np.sqrt(sums[0, k])) * sums[1, k]
        scene.jitter[k] = max(-sums[2, k] - by_chance, 0.0) / sums[0, k] * (scene.level < 1)


@inlined
def _add_flow(track: Record, place: Record) -> None:
    place.count = min(place.count + 1, FLOW_MEMORY)
    for k in range(4):
        speed = track.velocity[k] / motion.unit(track, k)
        place.mean[k] = _average(place.mean[k], speed, place.count, FLOW_MEMORY)
        place.square[k] = _average(place.square[k], speed**2, place.count, FLOW_MEMORY)


@inlined
def _tally(tally: np.ndarray, count: float, total: float, memory: float) -> None:
    """Adds `count` values that sum to `total` to a (2,) count and mean."""
    if count:
        tally[0] = min(tally[0], memory) + count
        tally[1] += (total - count * tally[1]) / tally[0]


@inlined
def learn_recall(tracks: np.ndarray, scene: Record) -> None:
    """How often tracks that had a box in the detector's last frame have one again, ahead of their update."""
    new = survived = settled = found = 0.0
    for track in tracks:
        is_new, is_settled = track.hits == 1, track.hits >= motion.SETTLED_HITS
        if track.misses == 0:
            new, survived = new + is_new, survived + (is_new and track.row >= 0)
            settled, found = settled + is_settled, found + (is_settled and track.row >= 0)
    _tally(scene.survival, new, survived, MEMORY / 10)
    _tally(scene.recall, settled, found, MEMORY)


@inlined
def learn_boxes(tracks: np.ndarray, levels: np.ndarray, scene: Record) -> None:
    """The usual shape and level of the boxes on tracks, and how well those of each level have fitted."""
    for track in tracks:
        if track.row >= 0:
            level = levels[track.row]
            scene.boxes = min(scene.boxes + 1, MEMORY)
            rate = 1 / scene.boxes
            scene.aspect += rate * level * (track.point[2] - track.point[3] - scene.aspect)
            scene.log_height += rate * level * (track.point[3] - scene.log_height)
            scene.level += rate * (level - scene.level)
            scene.doubt += rate * (doubt_of(level) - scene.doubt)
            scene.top_level = max(scene.top_level * (1 - 0.1 / MEMORY), level)
            if scene.runs > 1:
                place = level_bin(level)
                scene.fits[0, place] = min(scene.fits[0, place] + 1, MEMORY / 4)
                scene.fits[1, place] += (track.fit - scene.fits[1, place]) / scene.fits[0, place]


@inlined
def usual_fit(scene: Record, level: float) -> float:
    """How well boxes of this level have fitted their tracks, drawn towards a half while there have been few."""
    count, mean = scene.fits[0, level_bin(level)], scene.fits[1, level_bin(level)]
    return (count * mean + 1) / (count + 2)
