"""The marks of a detection: what can be said of it from its own frame and the past, in units that suit any video.

No mark depends on the unit of the scores, the resolution or the shape of the objects: a box is judged against the
other boxes of its class in the same video. Those that need a memory are fields of one record, filled by compiled code.
"""

import functools

import numpy as np

from tracking.association import core, motion
from tracking.association.state import new_state, reserve, tracks_of
from tracking.compiled import compiled
from tracking.features import Catalogue, feature_matrix, overlap_marks, score_marks, shape_marks, trail_marks
from tracking.table import BoxTable, State, Video

IN_FRAME = score_marks.FIELDS | shape_marks.FIELDS | overlap_marks.FIELDS
OVER_TIME = overlap_marks.STEADIER_FIELDS | trail_marks.FIELDS | score_marks.HABIT_FIELDS
RECORD = np.dtype([(name, "f4", (len(labels),) if labels else ()) for name, labels in (IN_FRAME | OVER_TIME).items()])
MARKS = Catalogue()  # further marks, as functions of the table of calibrated detections
SHAPE_TRUST_POWER = 4  # only strong boxes should teach what a class's shape is


@MARKS.feature()
def face_value(detections: BoxTable) -> np.ndarray:
    """The detector's own score if that runs from 0 to 1, and otherwise its stand-in."""
    return detections.levels


@MARKS.feature()
def face_logit(detections: BoxTable) -> np.ndarray:
    return np.log((detections.levels + 0.01) / (1.01 - detections.levels))


@MARKS.feature()
def rescaled(detections: BoxTable) -> np.ndarray:
    """Whether it is the stand-in."""
    return detections.levels != detections.raw_scores


def _names_of(fields: dict) -> tuple[str, ...]:
    """A field that has labels gives a mark for each."""
    return tuple(f"{name}_{label}" if label else name for name, labels in fields.items() for label in labels or [""])


RECORDED = _names_of(IN_FRAME | OVER_TIME)


def mark_names(history: bool = True) -> tuple[str, ...]:
    """All the marks, or only those that follow no box through time."""
    return (*(RECORDED if history else _names_of(IN_FRAME)), *MARKS)


def new_class_state(video: Video) -> State:
    """What the video has shown of one class so far."""
    trails = new_state(trail_marks.TRAILS, video)
    return {"trails": trails, "census": np.zeros(1, score_marks.CENSUS), "shapes": shape_marks.new_shapes()}


def mark(state: State, names: tuple[str, ...], detections: BoxTable, video: Video) -> np.ndarray:
    """(N, len(names)) float32 for the calibrated detections of one or more frames. `state` has an entry a class."""
    if not names:
        return np.empty((len(detections), 0), np.float32)
    records = np.zeros(len(detections), RECORD)
    labels = set(detections.classes.tolist())
    for label in labels:
        if str(label) not in state:
            state[str(label)] = new_class_state(video)
    for label, memory in state.items():
        if labels == {int(label)}:
            _mark_class(memory, records, detections, video)
        elif int(label) in labels or len(tracks_of(memory["trails"])):
            rows = detections.classes == int(label)
            records[rows] = _mark_class(memory, records[rows], detections[rows], video)
    further, order = _plan(names)
    marks = records.view(np.float32).reshape(len(records), len(RECORDED))
    if further:
        marks = np.concatenate([marks, feature_matrix(MARKS.compute(further, detections), further)], axis=1)
    return marks.take(order, axis=1)


@functools.cache
def _plan(names: tuple[str, ...]) -> tuple[tuple[str, ...], np.ndarray]:
    """The named marks that are not recorded, and where each of the names stands once those follow the record."""
    further = tuple(name for name in names if name not in RECORDED)
    return further, np.array([(RECORDED + further).index(name) for name in names], int)


def _mark_class(memory: State, records: np.ndarray, detections: BoxTable, video: Video) -> np.ndarray:
    trails, size = memory["trails"], (float(video.width), float(video.height))
    for number, rows in enumerate(detections.frame_slices(video.length)):
        if (warp := video.warp(number)) is not None:
            motion.carry(tracks_of(trails), warp)
        boxes = detections.boxes[rows]
        arrays = reserve(trails, len(boxes)), trails["scene"], memory["census"], memory["shapes"]
        scores = detections.raw_scores[rows], detections.normalised[rows]
        _mark_frame(records[rows], *arrays, boxes, *scores, size, 1 / video.fps)
    return records


@compiled
def _mark_frame(
    marks: np.ndarray,
    pool: np.ndarray,
    scenes: np.ndarray,
    censuses: np.ndarray,
    shapes: np.ndarray,
    boxes: np.ndarray,
    scores: np.ndarray,
    levels: np.ndarray,
    size: tuple[float, float],
    dt: float,
) -> None:
    """Fills the (N,) records of one class in one frame."""
    strengths = score_marks.write(marks, censuses[0], scores, levels)
    core.step(pool, scenes, (boxes, strengths, levels, np.zeros(len(boxes), np.int64)), dt)
    standings, fits = trail_marks.write(marks, pool[: scenes[0].count], boxes)
    doubles = overlap_marks.write(marks, boxes, scores, strengths, standings)
    shape_marks.write(marks, shapes, boxes, strengths**SHAPE_TRUST_POWER * (1.1 - doubles), size, dt)
    score_marks.write_habits(marks, censuses[0], scenes[0], scores, fits, doubles, dt)
