"""What the trails find out, and where: the events that the point process observes, and the intensities that it gives.

An event is a point: the centre of a box. Maps are (rows, columns, channels), and cover the image.
"""

import numpy as np

from tracking.association.motion import ON_TIME, SETTLED_HITS
from tracking.compiled import Record, borrowed, compiled, inlined
from tracking.table import BoxTable, State, Video

# A tally has these channels. The first are sums over the boxes of each frame, and the speeds are in box heights.
PRESENCE = ("boxes", "settled", "strength", "log_height", "rightward", "downward", "speed")
OUTCOMES = ("born", "died_young", "went_missing", "came_back", "contested", "vanished")
# Only labels show these. A box is false; or the first or last of its object; or the last before a gap, or first after.
TRUTHS = ("noisy", "entered", "left", "hid", "emerged")
MIRRORED_TRUTHS = [TRUTHS.index(name) for name in ("noisy", "left", "entered", "emerged", "hid")]  # backwards in time
EVENTS = OUTCOMES + TRUTHS
FIELDS = {"log_intensity": EVENTS}  # the expected events for each box at this place, from the past alone

BOXES, SETTLED, STRENGTH, LOG_HEIGHT, RIGHTWARD, DOWNWARD, SPEED = range(len(PRESENCE))
BORN, DIED_YOUNG, WENT_MISSING, CAME_BACK, CONTESTED, VANISHED = range(len(PRESENCE), len(PRESENCE + OUTCOMES))
CLOSE_CALL = 2.0  # log odds between a match and its best rival
VANISHING_SECONDS = 0.35
USUAL_LOG_HEIGHT = -2.0  # of image heights


def new_maps(rows: int = 1, columns: int = 1) -> State:
    return {
        "tally": np.zeros((rows, columns, len(PRESENCE + OUTCOMES)), np.float32),
        "log_intensity": np.full((rows, columns, len(EVENTS)), np.nan, np.float32),
    }


def log_intensities_of(table: BoxTable) -> np.ndarray:
    """(N, TRUTHS). They are unknown for boxes that were not rated."""
    return table.log_intensities if "log_intensities" in table else np.broadcast_to(np.nan, (len(table), len(TRUTHS)))


def cells_of(detections: BoxTable, video: Video, rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The (N,) row and column of each box."""
    centres = (detections.boxes[:, :2] + detections.boxes[:, 2:]) / 2
    return _cells(centres[:, 1] / video.height, rows), _cells(centres[:, 0] / video.width, columns)


@compiled
def _cells(shares: np.ndarray, count: int) -> np.ndarray:
    return np.array([_cell(share, count) for share in shares], np.int64)


@inlined
def _cell(share: float, count: int) -> int:
    return int(min(max(share * count, 0.0), count - 1.0))


@inlined
def _at(maps: np.ndarray, x: float, y: float, scene: Record) -> np.ndarray:
    """The channels at a point in pixels."""
    return maps[_cell(y / scene.size[1], maps.shape[0]), _cell(x / scene.size[0], maps.shape[1])]


@compiled
def write(
    marks: np.ndarray,
    maps: tuple[np.ndarray, np.ndarray],
    trails: np.ndarray,
    scene: Record,
    boxes: np.ndarray,
    dt: float,
) -> None:
    """Marks each of a frame's boxes with the intensities at its place, and adds the frame to the tally."""
    marks, (tally, log_intensity), trails, boxes = borrowed((marks, maps, trails, boxes))
    for i in range(len(boxes)):
        x, y = (boxes[i, 0] + boxes[i, 2]) / 2, (boxes[i, 1] + boxes[i, 3]) / 2
        expected, counts = _at(log_intensity, x, y, scene), _at(tally, x, y, scene)
        for event in range(len(expected)):
            marks[i].log_intensity[event] = expected[event]
        counts[BOXES] += 1
        counts[LOG_HEIGHT] += np.log((boxes[i, 3] - boxes[i, 1]) / scene.size[1]) - USUAL_LOG_HEIGHT
    for trail in trails:
        counts = _at(tally, trail.point[0], trail.point[1], scene)
        if trail.row >= 0:
            _count_found(counts, trail, scene)
        elif trail.hits < SETTLED_HITS:
            counts[DIED_YOUNG] += trail.misses == 1 and len(boxes) > 0
        else:
            counts[WENT_MISSING] += trail.misses == 1 and len(boxes) > 0
            counts[VANISHED] += trail.unseen - dt < VANISHING_SECONDS <= trail.unseen


@inlined
def _count_found(counts: np.ndarray, trail: Record, scene: Record) -> None:
    counts[STRENGTH] += trail.recent_score
    counts[BORN] += trail.hits == 1
    if trail.hits >= SETTLED_HITS:
        rightward, downward = trail.velocity[0] / trail.height, trail.velocity[1] / trail.height
        counts[SETTLED] += 1
        counts[RIGHTWARD] += np.tanh(rightward)
        counts[DOWNWARD] += np.tanh(downward)
        counts[SPEED] += np.log1p(np.hypot(rightward, downward))
        counts[CAME_BACK] += trail.last_gap > ON_TIME * scene.interval
        counts[CONTESTED] += trail.margin < CLOSE_CALL <= trail.gain
