"""The chance that a track's box is right: the one it has just taken, or the one expected of it while it is lost."""

import numpy as np

from tracking.association import motion
from tracking.association.adaptation import doubt_of, share, usual_fit
from tracking.association.fitted import input_record, log_odds, rough_log
from tracking.association.gains import FINEST, clearance, experience
from tracking.compiled import Record, compiled, inlined

LARGEST_GAIN = 12.0  # beyond this a match is simply sure
# To save time, a track that was this sure is judged only now and then, while its boxes stay as strong and fit well.
SURE_CHANCE, SURE_FIT, SURE_LEVEL_FALL, JUDGED_EVERY = 0.97, 0.7, 0.05, 8

# Distances are in box sizes, and most inputs without bounds are logarithms. See TRACK and SCENE for the rest.
SHARED_INPUTS = (
    "track_level",
    "mean_level",
    "hits",
    "presence",
    "recent_fit",
    "recent_doubling",
    "cover",
    "clearance",  # from the image's border
    "scene_level",
    "scene_doubt",
    "miss_rate",
)
DETECTED_INPUTS = input_record(
    *SHARED_INPUTS,
    "level",
    "doubt",
    "usual_fit",  # of boxes of its level
    "youth",
    "fit",
    "gain",
    "last_gap",  # in the detector's usual intervals
    "overlap",
    "nesting",
    "doubling",
    "journey",  # from its first box
    "odd_aspect",  # how far it is from the usual one
    "relative_size",  # to the usual height
    "top_level",
    "rescaled",  # 1 if the levels are not the detector's scores at face value
    "survival",
    "runs",
    "opening",  # whatever is in view as the video opens has had no time to prove itself
)
LOST_INPUTS = input_record(
    *SHARED_INPUTS,
    "chance",
    "misses",
    "unseen",
    "lateness",  # `unseen`, in the detector's usual intervals
    "silence",  # the same for the seconds since any box
    "spread",  # the variance of its predicted centre
    "error",
    "travel",  # how far it should have moved since its last box
    "growth",  # the same for its log height
    "jolt",
)


@inlined
def chance_of(log_odds: float) -> float:
    return 1 / (1 + np.exp(-log_odds))


@inlined
def _describe(own: Record, track: Record, boxes: np.ndarray, row: int, scene: Record) -> None:
    """Writes the SHARED_INPUTS."""
    own.track_level, own.mean_level = track.level, track.mean_level
    own.hits, own.presence = rough_log(min(track.hits, 64)), track.presence
    own.recent_fit, own.recent_doubling, own.cover = track.recent_fit, track.recent_doubling, track.cover
    own.clearance = clearance(boxes, row, scene)
    own.scene_level, own.scene_doubt = scene.level, scene.doubt
    own.miss_rate = rough_log(1 - share(scene.recall))


@compiled
def detected_inputs(
    tracks: np.ndarray, chosen: np.ndarray, boxes: np.ndarray, levels: np.ndarray, rescaled: bool, scene: Record
) -> np.ndarray:
    """(M,) DETECTED_INPUTS for the (M,) chosen tracks, which have taken boxes of this frame."""
    inputs = np.zeros(len(chosen), DETECTED_INPUTS)
    survival, runs, opening = share(scene.survival), experience(scene), scene.runs == 1 and scene.clock < 0.5
    for i in range(len(chosen)):
        own, track = inputs[i], tracks[chosen[i]]
        _describe(own, track, boxes, track.row, scene)
        level = levels[track.row]
        own.level, own.doubt, own.usual_fit = level, doubt_of(level), usual_fit(scene, level)
        own.youth, own.fit, own.gain = 1 / track.hits, track.fit, min(track.gain, LARGEST_GAIN)
        own.last_gap = rough_log(max(track.last_gap / scene.interval, 1.0))
        own.overlap, own.nesting, own.doubling = track.overlap, track.nesting, track.doubling
        journey = (track.point[0] - track.origin[0]) ** 2 + (track.point[1] - track.origin[1]) ** 2
        own.journey = rough_log(1 + min(16 * journey / (track.width * track.height), 255.0))
        own.odd_aspect = min(abs(track.point[2] - track.point[3] - scene.aspect), 1.0)
        own.relative_size = min(max(track.point[3] - scene.log_height, -1.0), 1.0)
        own.top_level, own.rescaled = scene.top_level, rescaled
        own.survival, own.runs, own.opening = survival, runs, opening
    return inputs


@inlined
def judge(
    tracks: np.ndarray, chosen: np.ndarray, boxes: np.ndarray, levels: np.ndarray, rescaled: bool, scene: Record
) -> None:
    """Sets the `chance` of the (M,) chosen tracks, which have taken boxes of this frame."""
    doubtful, count = np.empty_like(chosen), 0
    for t in chosen:
        track = tracks[t]
        steady = (track.fit > SURE_FIT) & (levels[track.row] > track.level - SURE_LEVEL_FALL)
        doubtful[count] = t
        count += not (steady & (track.chance > SURE_CHANCE) & (track.hits % JUDGED_EVERY > 0))
    odds = log_odds(scene.fitted.detected, detected_inputs(tracks, doubtful[:count], boxes, levels, rescaled, scene))
    for i in range(count):
        tracks[doubtful[i]].chance = chance_of(odds[i])


@compiled
def lost_inputs(tracks: np.ndarray, chosen: np.ndarray, boxes: np.ndarray, scene: Record) -> np.ndarray:
    """(L,) LOST_INPUTS for the (L,) chosen tracks, which have no box in this frame but the (L, 4) expected ones."""
    inputs = np.zeros(len(chosen), LOST_INPUTS)
    for i in range(len(chosen)):
        own, track = inputs[i], tracks[chosen[i]]
        _describe(own, track, boxes, i, scene)
        own.chance, own.misses = track.chance, rough_log(1 + track.misses)
        own.unseen = rough_log(max(track.unseen, 0.01))
        own.lateness = rough_log(max(track.unseen / scene.interval, 0.25))
        own.silence = rough_log(1 + scene.silence / scene.interval)
        aspect = track.width / track.height
        own.spread = rough_log(motion.variance(track, scene, 0) / aspect**2 + motion.variance(track, scene, 1))
        own.error = rough_log(FINEST + track.error[0] / aspect**2 + track.error[1])
        across, down = track.expected[0] - track.point[0], track.expected[1] - track.point[1]
        own.travel = rough_log(0.01 + (across / track.width) ** 2 + (down / track.height) ** 2)
        own.growth = min(abs(track.expected[3] - track.point[3]), 1.0)
        own.jolt = rough_log(FINEST + scene.jolt)
    return inputs
