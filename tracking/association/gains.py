"""Which boxes each track could take, and what it would gain by each.

A gain is the log odds of a match, against the track going without a box and the box without a track.
"""

import numpy as np

from tracking.association import motion
from tracking.association.adaptation import share
from tracking.association.fitted import input_record, log_odds, rough_log
from tracking.association.state import Columns
from tracking.compiled import Record, compiled, inlined
from tracking.geometry.boxes import area, intersection, iou

GATE = 2.0  # standard deviations by which a track's box is grown, in the search for boxes that touch it
LEAP = 6.0  # box sizes that a sure new track is searched for, and the most for any track
REBOUND = 3.0  # of its own steps, for an object that bounces
DART = 8.0  # an object may dart off by so many of the scene's usual steps
RARE_MISSES = 0.015  # with fewer than this share of them, a missing box has more likely darted off than been missed
LONGEST_DART = 2.0  # box sizes
LOST_REACH = 1.5  # the most for a track that has missed several frames
LARGEST_RESIZE = 1.2  # a log ratio of widths or heights that no match exceeds
OUTCLASSED = 0.55  # a pair is not weighed if another track's IoU with the box is higher by this much
# A fast object that misses its second box never shows its speed, and so gets a new identity in every frame.
LEAP_BONUS = 2.5  # for an unclaimed box of the same size
SAME_SIZE = -7.0  # in `resize`: within a tenth
WIDE_MARGIN = 4.0  # a match that was won by more was simply uncontested
FINEST = 1e-4  # added to squared distances, in box sizes, ahead of their logarithm

# Distances are in box sizes, and most inputs without bounds are logarithms.
MATCH_INPUTS = input_record(
    # How the box lies to the track.
    "overlap",  # IoU with the expected box
    "distance",  # of the centre from the expected one
    "resize",  # the same for log width and height
    "step",  # of the centre from the last box's
    "x_misfit",  # from the filter's prediction, in its variances
    "y_misfit",
    "width_misfit",
    "height_misfit",
    "foot_misfit",  # of the lower edge, which tells depth, and stays put as a pose changes
    "edge_distance",  # of the nearer of each two opposite edges, which stays put as the other is hidden
    "level_rise",
    "level_fall",
    "other_class",
    # The box.
    "score",
    "box_clearance",  # from the image's border
    # The track.
    "spread",  # the variance of its predicted centre
    "error",  # its usual `distance`
    "size_error",
    "travel",  # how far it should have moved since its last box
    "evidence",
    "youth",
    "misses",
    "unseen",
    "lateness",  # `unseen`, in the detector's usual intervals
    "recent_score",
    "presence",
    "cover",
    "recent_doubling",
    "clearance",
    # The scene.
    "survival",
    "miss_rate",
    "runs",
    # The contest.
    "claim",  # the largest IoU of the box with another track that is not lost
    "last_margin",  # by which the track won its last box
    "last_fit",
)


@inlined
def search_areas(tracks: np.ndarray, expected: np.ndarray, scene: Record) -> np.ndarray:
    """The (T, 4) expected boxes, grown by the doubt about where they are."""
    areas, speeds = np.empty_like(expected), scene.flow[-1].square
    usual_step = scene.interval * np.sqrt(speeds[0] + speeds[1])
    dart = min(max(DART * usual_step, RARE_MISSES / (1 - share(scene.recall)) - 1), LONGEST_DART)
    for t in range(len(tracks)):
        track = tracks[t]
        size, fresh = np.sqrt(track.width * track.height), track.misses < 2
        rebound = REBOUND * scene.interval * (abs(track.velocity[0]) + abs(track.velocity[1]))
        leap = LEAP * size * track.level**2 if track.hits == 1 else max(rebound, dart * size)
        for k in range(2):
            doubt = GATE * track.height * np.sqrt(track.position_variance[k] + track.error[k])
            reach = min(max(doubt, leap), LEAP * size) if fresh else min(doubt, LOST_REACH * size)
            areas[t, k], areas[t, k + 2] = expected[t, k] - reach, expected[t, k + 2] + reach
    return areas


@inlined
def clearance(boxes: np.ndarray, i: int, scene: Record) -> float:
    """How far a box is inside the image's nearest border, in its own widths or heights, from -1 to a half."""
    across = min(boxes[i, 0], scene.size[0] - boxes[i, 2]) / (boxes[i, 2] - boxes[i, 0] + 1e-9)
    down = min(boxes[i, 1], scene.size[1] - boxes[i, 3]) / (boxes[i, 3] - boxes[i, 1] + 1e-9)
    return max(min(across, down, 0.5), -1.0)


@inlined
def sift(
    tracks: np.ndarray,
    expected: np.ndarray,
    near: np.ndarray,
    boxes: np.ndarray,
    points: np.ndarray,
    scores: np.ndarray,
    scene: Record,
) -> tuple[np.ndarray, np.ndarray]:
    """Of the (Q, 2) pairs of track and box: those that are worth weighing, and those that are or else overlap."""
    overlaps, claims, patience = np.empty(len(near)), np.zeros(len(boxes)), patience_of(scene)
    for edge in range(len(near)):
        t, row = near[edge, 0], near[edge, 1]
        shared = intersection(expected, t, boxes, row)
        overlaps[edge] = shared / (area(expected, t) + area(boxes, row) - shared)
        claims[row] = max(claims[row], overlaps[edge] * (tracks[t].misses == 0))
    pairs, count, kept = np.empty_like(near), 0, 0
    for edge in range(len(near)):
        t, row = near[edge, 0], near[edge, 1]
        track = tracks[t]
        resize = max(abs(points[row, 2] - track.expected[2]), abs(points[row, 3] - track.expected[3]))
        likely = (resize < LARGEST_RESIZE) & (overlaps[edge] > claims[row] - OUTCLASSED)
        likely &= (scores[row] >= scene.min_score) & (track.unseen <= patience)
        # Writing before the test spares a branch that the processor cannot predict.
        pairs[count, 0], pairs[count, 1] = near[kept, 0], near[kept, 1] = t, row
        count += likely
        kept += likely | (overlaps[edge] > 0)
    return pairs[:count], near[:kept]


@compiled
def match_inputs(
    tracks: np.ndarray, expected: np.ndarray, pairs: np.ndarray, columns: Columns, points: np.ndarray, scene: Record
) -> np.ndarray:
    """(P,) MATCH_INPUTS for the (P, 2) pairs of track and box."""
    boxes, scores, levels, classes = columns
    inputs = np.empty(len(pairs), MATCH_INPUTS)
    survival, miss_rate, runs = share(scene.survival), rough_log(1 - share(scene.recall)), experience(scene)
    for edge in range(len(pairs)):
        own, t, row = inputs[edge], pairs[edge, 0], pairs[edge, 1]
        track = tracks[t]
        _describe_pair(own, track, points, row, scene)
        _describe_track(own, track, scene)
        own.overlap, own.other_class = iou(expected, t, boxes, row), classes[row] != track.label
        own.edge_distance = _edge_distance(expected, t, boxes, row, track)
        own.level_rise, own.level_fall = max(levels[row] - track.level, 0.0), max(track.level - levels[row], 0.0)
        own.score = scores[row]
        own.box_clearance, own.clearance = clearance(boxes, row, scene), clearance(expected, t, scene)
        own.survival, own.miss_rate, own.runs = survival, miss_rate, runs
    _note_claims(inputs, tracks, pairs, len(boxes))
    return inputs


@inlined
def _note_claims(inputs: np.ndarray, tracks: np.ndarray, pairs: np.ndarray, box_count: int) -> None:
    best, second = np.zeros((2, box_count), np.float32)
    for edge in range(len(pairs)):
        own, row = inputs[edge], pairs[edge, 1]
        own.claim = own.overlap * (tracks[pairs[edge, 0]].misses == 0)
        best[row], second[row] = max(best[row], own.claim), max(second[row], min(best[row], own.claim))
    for edge in range(len(pairs)):
        own, row = inputs[edge], pairs[edge, 1]
        own.claim = second[row] if own.claim == best[row] else best[row]


@inlined
def patience_of(scene: Record) -> float:
    """The seconds that a lost track is kept: at least until the detector runs again."""
    return max(scene.patience, motion.ON_TIME * scene.interval)


@inlined
def experience(scene: Record) -> float:
    """How much of the video has been seen, on a scale that ends after a few seconds."""
    return rough_log(1 + min(scene.runs, 64))


@inlined
def _log_square(across: float, down: float, scale: float) -> float:
    return rough_log(FINEST + (across**2 + down**2) / scale)


@inlined
def _edge_distance(expected: np.ndarray, t: int, boxes: np.ndarray, row: int, track: Record) -> float:
    across = min(abs(boxes[row, 0] - expected[t, 0]), abs(boxes[row, 2] - expected[t, 2]))
    down = min(abs(boxes[row, 1] - expected[t, 1]), abs(boxes[row, 3] - expected[t, 3]))
    return _log_square(across, down, track.width * track.height)


@inlined
def _misfit(error: float, track: Record, scene: Record, axis: int) -> float:
    """As in Student's t, since detectors err with heavy tails."""
    return rough_log(1 + error**2 / motion.variance(track, scene, axis))


@inlined
def _describe_pair(own: Record, track: Record, points: np.ndarray, row: int, scene: Record) -> None:
    scale = track.width * track.height
    own.distance = _log_square(points[row, 0] - track.expected[0], points[row, 1] - track.expected[1], scale)
    own.resize = _log_square(points[row, 2] - track.expected[2], points[row, 3] - track.expected[3], 1.0)
    own.step = _log_square(points[row, 0] - track.point[0], points[row, 1] - track.point[1], scale)
    down, growth = motion.residual(track, points, row, 1), motion.residual(track, points, row, 3)
    own.x_misfit = _misfit(motion.residual(track, points, row, 0), track, scene, 0)
    own.y_misfit = _misfit(down, track, scene, 1)
    own.width_misfit = _misfit(motion.residual(track, points, row, 2), track, scene, 2)
    own.height_misfit = _misfit(growth, track, scene, 3)
    own.foot_misfit = _misfit(down + growth / 2, track, scene, 1)


@inlined
def _describe_track(own: Record, track: Record, scene: Record) -> None:
    aspect = track.width / track.height
    own.spread = rough_log(motion.variance(track, scene, 0) * motion.variance(track, scene, 1) / aspect**2)
    own.error = rough_log(FINEST + (track.error[0] + track.error[1]) / aspect)
    own.size_error = rough_log(FINEST + track.error[2] + track.error[3])
    across, down = track.expected[0] - track.point[0], track.expected[1] - track.point[1]
    own.travel = _log_square(across, down, track.width * track.height)
    own.evidence, own.youth = rough_log(1 + min(track.evidence, 255.0)), 1 / track.hits
    own.misses = rough_log(1 + track.misses)
    own.unseen, own.lateness = rough_log(track.unseen), rough_log(max(track.unseen / scene.interval, 1.0))
    own.recent_score, own.presence = track.recent_score, track.presence
    own.last_margin, own.last_fit = min(track.margin, WIDE_MARGIN), track.fit
    own.cover, own.recent_doubling = track.cover, track.recent_doubling


@inlined
def match_gains(inputs: np.ndarray, scene: Record) -> np.ndarray:
    """(P,) from their MATCH_INPUTS."""
    gains = log_odds(scene.fitted.match, inputs)
    for edge in range(len(gains)):
        own = inputs[edge]
        leaping = (own.youth == 1) & (own.misses == 0) & (own.claim == 0) & (own.resize < SAME_SIZE)
        gains[edge] += scene.match_bonus + LEAP_BONUS * leaping
    return gains
