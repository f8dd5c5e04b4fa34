"""The marks of a detection: what can be said of it from its own frame and the past, in units that suit any video.

No mark depends on the unit of the scores, the resolution or the shape of the objects: a box is judged against the
other boxes of its class in the same video. They are the fields of one record, which compiled code fills.
"""

import functools

import numpy as np

from tracking.association import core, motion
from tracking.association.state import new_state, reserve, tracks_of
from tracking.compiled import borrowed, compiled
from tracking.features import Catalogue, feature_matrix, outcomes, overlap_marks, score_marks, shape_marks, trail_marks
from tracking.table import BoxTable, State, Video

IN_FRAME = score_marks.FIELDS | score_marks.FACE_FIELDS | shape_marks.FIELDS | overlap_marks.FIELDS
OVER_TIME = overlap_marks.STEADIER_FIELDS | trail_marks.FIELDS | score_marks.HABIT_FIELDS | outcomes.FIELDS
RECORD = np.dtype([(name, "f4", (len(labels),) if labels else ()) for name, labels in (IN_FRAME | OVER_TIME).items()])
MARKS = Catalogue()  # for further marks, as plain functions of the table of calibrated detections
# Only stored checkpoints read these. They mislead a network on a detector whose boxes all have one shape.
RETIRED = ("aspect_spread", "log_aspect_spread")
NO_WARPS = np.empty((0, 2), complex)
SHAPE_TRUST_POWER = 4  # only strong boxes should teach what a class's shape is


def _names_of(fields: dict) -> tuple[str, ...]:
    """A field that has labels gives a mark for each."""
    return tuple(f"{name}_{label}" if label else name for name, labels in fields.items() for label in labels or [""])


RECORDED = _names_of(IN_FRAME | OVER_TIME)


def mark_names(history: bool = True) -> tuple[str, ...]:
    """The marks that a new network reads: all, or only those that follow no box through time."""
    return tuple(name for name in (*(RECORDED if history else _names_of(IN_FRAME)), *MARKS) if name not in RETIRED)


def new_class_state(video: Video) -> State:
    """What the video has shown of one class so far."""
    trails = new_state(trail_marks.TRAILS, video)
    return {"trails": trails, "census": np.zeros(1, score_marks.CENSUS), "shapes": shape_marks.new_shapes()}


def mark(
    state: State, names: tuple[str, ...], detections: BoxTable, video: Video, maps: State | None = None
) -> np.ndarray:
    """(N, len(names)) float32 for the calibrated detections of one or more frames.

    `state` has an entry a class. The trails add their outcomes to the tally of `maps`, and read its intensities.
    """
    if not names:
        return np.empty((len(detections), 0), np.float32)
    marks, maps = np.zeros((len(detections), len(RECORDED)), np.float32), maps or outcomes.new_maps()
    records = np.frombuffer(marks, RECORD)
    labels = set(detections.classes.tolist())
    for label in labels:
        if str(label) not in state:
            state[str(label)] = new_class_state(video)
    for label, memory in state.items():
        if labels == {int(label)}:
            _mark_class(memory, records, detections, video, maps)
        elif int(label) in labels or len(tracks_of(memory["trails"])):
            rows = detections.classes == int(label)
            records[rows] = _mark_class(memory, records[rows], detections[rows], video, maps)
    further, order = _plan(names)
    if further:
        marks = np.concatenate([marks, feature_matrix(MARKS.compute(further, detections), further)], axis=1)
    return marks.take(order, axis=1)


@functools.cache
def _plan(names: tuple[str, ...]) -> tuple[tuple[str, ...], np.ndarray]:
    """The named marks that are not recorded, and where each of the names stands once those follow the record."""
    further = tuple(name for name in names if name not in RECORDED)
    return further, np.array([(RECORDED + further).index(name) for name in names], int)


def _mark_class(memory: State, records: np.ndarray, detections: BoxTable, video: Video, maps: State) -> np.ndarray:
    trails, starts = memory["trails"], detections.frames.searchsorted(np.arange(video.length + 1))
    habits = trails["scene"], memory["census"], memory["shapes"], maps["tally"], maps["log_intensity"]
    columns = detections.boxes, detections.raw_scores, detections.normalised, detections.levels
    warps, frame = NO_WARPS if video.warps is None else video.warps, 0
    while frame < video.length:
        pool = reserve(trails, starts[frame + 1] - starts[frame])
        frame = _mark_frames(records, pool, *habits, *columns, starts, warps, frame, 1 / video.fps)
    return records


@compiled
def _mark_frames(
    records: np.ndarray,
    pool: np.ndarray,
    scenes: np.ndarray,
    censuses: np.ndarray,
    shapes: np.ndarray,
    tally: np.ndarray,
    log_intensity: np.ndarray,
    all_boxes: np.ndarray,
    all_scores: np.ndarray,
    all_levels: np.ndarray,
    face_values: np.ndarray,
    starts: np.ndarray,
    warps: np.ndarray,
    first: int,
    dt: float,
) -> int:
    """Fills the records of one class from the `first` frame on. Returns the frame that the pool has no room for."""
    records, pool, all_boxes, all_scores, all_levels = borrowed((records, pool, all_boxes, all_scores, all_levels))
    scene, census = scenes[0], censuses[0]
    for frame in range(first, len(starts) - 1):
        rows = slice(starts[frame], starts[frame + 1])
        marks, boxes, scores, levels = records[rows], all_boxes[rows], all_scores[rows], all_levels[rows]
        if scene.count + len(boxes) > len(pool):
            return frame
        if len(warps):
            motion.carry(pool[: scene.count], warps[frame])
        strengths = score_marks.write(marks, census, scores, levels)
        score_marks.write_faces(marks, scores, face_values[rows])
        core.step(pool, scenes, (boxes, strengths, levels, np.zeros(len(boxes), np.int64)), dt)
        standings, fits = trail_marks.write(marks, pool[: scene.count], boxes)
        doubles = overlap_marks.write(marks, boxes, scores, strengths, standings)
        trust = strengths**SHAPE_TRUST_POWER * (1.1 - doubles)
        shape_marks.write(marks, shapes, boxes, trust, (scene.size[0], scene.size[1]), dt)
        score_marks.write_habits(marks, census, scene, scores, fits, doubles, dt)
        outcomes.write(marks, (tally, log_intensity), pool[: scene.count], scene, boxes, dt)
    return len(starts) - 1
