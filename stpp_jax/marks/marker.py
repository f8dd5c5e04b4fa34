"""Working out all the marks, frame by frame."""

from typing import NamedTuple

import numpy as np

from stpp_jax.marks.columns import MARK_COUNT
from stpp_jax.marks.overlaps import overlap_marks
from stpp_jax.marks.scores import CENSUS, habit_marks, score_marks
from stpp_jax.marks.shapes import new_shapes, shape_marks
from stpp_jax.marks.trails import TRAILS, trail_marks
from tracking.association import core
from tracking.compiled import compiled
from tracking.scores import new_history, normalise
from tracking.table import BoxTable, Video

LIMIT = 5.0


class ClassMemory(NamedTuple):
    """What the video has shown of one class so far."""

    trails: core.Associator
    history: np.ndarray
    census: np.ndarray
    shapes: np.ndarray


class Marker:
    """Marks the frames of one video in turn."""

    def __init__(self, width: float, height: float, fps: float) -> None:
        self.size, self.fps = (float(width), float(height)), fps
        self.memories: dict[int, ClassMemory] = {}

    def step(
        self, boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray, dt: float, move: np.ndarray | None = None
    ) -> np.ndarray:
        """(N, MARK_COUNT) float32 for (N, 4) usable boxes, `dt` seconds and a camera's `move` after the last frame."""
        marks = np.empty((len(boxes), MARK_COUNT), np.float32)
        present = set(classes.tolist())
        for label in present - self.memories.keys():
            trails = core.Associator(TRAILS, self.fps)
            self.memories[label] = ClassMemory(trails, new_history(), np.zeros(1, CENSUS), new_shapes())
        for label, (trails, history, census, shapes) in self.memories.items():
            if label in present or trails.count:
                trails.carry(move)
                rows = slice(None) if present == {label} else classes == label
                state = trails.room_for(len(boxes)), trails.count, trails.scene, history, census, shapes
                marks[rows], trails.count = _mark(*state, boxes[rows], scores[rows], self.size, dt)
        return marks

    def arrays(self) -> dict[str, np.ndarray]:
        """The whole state, for `restore`."""
        arrays = {"labels": np.array(list(self.memories), np.int64)}
        for label, (trails, history, census, shapes) in self.memories.items():
            own = {"history": history, "census": census, "shapes": shapes, **trails.arrays()}
            arrays |= {f"{label}/{name}": array for name, array in own.items()}
        return arrays

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        for label in arrays["labels"].tolist():
            own = {name.removeprefix(f"{label}/"): arrays[name] for name in arrays if name.startswith(f"{label}/")}
            trails = core.Associator(TRAILS, self.fps)
            trails.restore(own)
            self.memories[label] = ClassMemory(trails, own["history"], own["census"], own["shapes"])


def mark_sequence(detections: BoxTable, video: Video) -> np.ndarray:
    """(N, MARK_COUNT) for a whole sequence."""
    marker = Marker(video.width, video.height, video.fps)
    marks = np.empty((len(detections), MARK_COUNT), np.float32)
    boxes, scores, classes = detections.boxes, detections.scores, detections.classes
    for frame, rows in enumerate(detections.frame_slices(video.length)):
        marks[rows] = marker.step(boxes[rows], scores[rows], classes[rows], 1 / video.fps, video.move(frame))
    return marks


@compiled
def _mark(
    pool: np.ndarray,
    count: int,
    scene: np.ndarray,
    history: np.ndarray,
    census: np.ndarray,
    shapes: np.ndarray,
    boxes: np.ndarray,
    scores: np.ndarray,
    size: tuple[float, float],
    dt: float,
) -> tuple[np.ndarray, int]:
    """The marks of one class in one frame, and the new count of its trails."""
    marks = np.zeros((len(boxes), MARK_COUNT), np.float32)
    levels = normalise(history, scores)
    strengths = score_marks(marks, history[0], census[0], scores, levels)
    one_class, no_costs = np.zeros(len(boxes), np.int64), np.empty((0, 0))
    count = core.step(pool, count, scene, boxes, strengths, levels, one_class, dt, no_costs)
    standings, fits = trail_marks(marks, pool[:count], boxes)
    doubles = overlap_marks(marks, boxes, scores, strengths, standings)
    shape_marks(marks, shapes, boxes, strengths**4 * (1.1 - doubles), size, dt)
    habit_marks(marks, history[0], census[0], scene[0], scores, fits, doubles, dt)
    for i in range(len(boxes)):
        for k in range(MARK_COUNT):
            marks[i, k] = min(max(marks[i, k], -LIMIT), LIMIT)
    return marks, count
