"""The marks that tell what a score means, by the detector's own record on this class in this video."""

import numpy as np

from tracking.compiled import Record, compiled, inlined
from tracking.scores import MEMORY

FIELDS = {
    "level": (),  # the normalised score
    "log_headroom": (),  # the log of what that lacks of 1
    "log_level": (),
    "rank": (),  # among recent scores, from 0 to 1
    "log_rank": (),
    "ties": (),  # the share of recent scores that equal it
    "mean_level": (),
    "lowest_level": (),
}
FACE_FIELDS = {
    "face_value": (),  # the detector's own score if that runs from 0 to 1, and otherwise its stand-in
    "face_logit": (),
    "rescaled": (),  # whether it is the stand-in
}
HABIT_FIELDS = {
    "weaker_fit": (),  # how well the recent boxes of this score or less fitted their trails
    "weaker_doubling": (),  # and how far they were duplicates
    "mean_fit": (),  # the same of all recent boxes
    "mean_doubling": (),
    "log_jitter": ("x", "width", "height"),  # the detector's variance, as the trails have learned it
    "log_agility": (),  # the objects', likewise
    "log_frame_time": (),
    "log_flicker": ("width", "height"),  # the variance of a box's log size that is new in each frame
    "recall": (),  # the share of settled trails that find a box in the next frame
    "survival": (),  # the same of new ones
}
PERCENT = 100  # whole numbers add up faster, and those of 32 bits faster still
FLOOR_RISE = 1e-4  # a box, so that one stray score is forgotten
LEAST_STRENGTH, LEVEL_SHARE, RANK_SHARE = 0.1, 0.6, 0.3
LEAST_FLICKER = 1e-5
SHORTEST_FRAME = 1 / 300  # seconds

# A ring of the latest boxes: their scores, and in per cent how well each fitted its trail and doubled another.
CENSUS = np.dtype(
    [
        ("scores", "f4", MEMORY),
        ("fits", "i4", MEMORY),
        ("doubles", "i4", MEMORY),
        ("count", "i8"),
        ("level", "f8"),
        ("floor", "f8"),
    ]
)


@compiled
def write(marks: np.ndarray, census: Record, scores: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Enters the scores in the census. Returns (N,) strengths from 0 to 1, which blend a score's level and its rank."""
    recent = census.scores
    for i in range(len(scores)):
        recent[census.count % MEMORY] = scores[i]
        census.floor = min(census.floor + FLOOR_RISE, levels[i]) if census.count else levels[i]
        census.count += 1
        census.level += (levels[i] - census.level) / min(census.count, MEMORY)
    count, strengths = min(census.count, MEMORY), np.empty(len(scores))
    for i in range(len(scores)):
        mark, score, level = marks[i], np.float32(scores[i]), levels[i]
        below = above = np.int32(0)
        for k in range(count):
            below = np.int32(below + (recent[k] < score))
            above = np.int32(above + (recent[k] > score))
        rank = (below + count - above) / (2 * count)
        strengths[i] = LEAST_STRENGTH + LEVEL_SHARE * level + RANK_SHARE * rank
        mark.level, mark.log_level, mark.log_headroom = level, np.log(level + 0.02), np.log(1.001 - level)
        mark.rank, mark.log_rank = rank, np.log(rank + 0.01)
        mark.ties = 1 - (below + above) / count
        mark.mean_level, mark.lowest_level = census.level, census.floor
    return strengths


@inlined
def write_faces(marks: np.ndarray, scores: np.ndarray, face_values: np.ndarray) -> None:
    for i in range(len(scores)):
        mark, face = marks[i], face_values[i]
        mark.face_value, mark.rescaled = face, face != scores[i]
        mark.face_logit = np.log((face + 0.01) / (1.01 - face))


@inlined
def _sums_up_to(census: Record, score: np.float32) -> tuple[np.int32, np.int32, np.int32]:
    """The number of recent boxes of this score or less, and the sums of their fits and of their doubles."""
    recent, fits, doubles = census.scores, census.fits, census.doubles
    weaker = fit = double = np.int32(0)
    for k in range(min(census.count, MEMORY)):
        counts = recent[k] <= score
        weaker = np.int32(weaker + counts)
        fit = np.int32(fit + counts * fits[k])
        double = np.int32(double + counts * doubles[k])
    return weaker, fit, double


@compiled
def write_habits(
    marks: np.ndarray,
    census: Record,
    scene: Record,
    scores: np.ndarray,
    fits: np.ndarray,
    doubles: np.ndarray,
    dt: float,
) -> None:
    """Enters in the census how the boxes have fared."""
    count, past_fits, past_doubles = min(census.count, MEMORY), census.fits, census.doubles
    for i in range(len(scores)):
        slot = (census.count - len(scores) + i) % MEMORY
        past_fits[slot], past_doubles[slot] = PERCENT * fits[i], PERCENT * doubles[i]
    _, all_fits, all_doubles = _sums_up_to(census, np.float32(np.inf))
    for i in range(len(scores)):
        mark, (weaker, fit, double) = marks[i], _sums_up_to(census, np.float32(scores[i]))
        mark.weaker_fit, mark.weaker_doubling = fit / (PERCENT * weaker), double / (PERCENT * weaker)
        mark.mean_fit, mark.mean_doubling = all_fits / (PERCENT * count), all_doubles / (PERCENT * count)
        for k, axis in enumerate((0, 2, 3)):
            mark.log_jitter[k] = np.log(scene.noise[axis])
        mark.log_agility = np.log(scene.agility[0])
        mark.log_frame_time = np.log(dt + SHORTEST_FRAME)
        for k in range(2):
            mark.log_flicker[k] = np.log(scene.jitter[k] + LEAST_FLICKER)
        mark.recall, mark.survival = scene.recall[1], scene.survival[1]
