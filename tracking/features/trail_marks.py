"""The marks that tell how a box carries on from earlier ones. Offsets in x and y are in box widths and heights."""

import numpy as np

from tracking.compiled import compiled
from tracking.features import AXES
from tracking.geometry.boxes import to_points
from tracking.settings import AssociationSettings

# Every box, however weak, leaves a trail that later boxes can be compared with.
TRAILS = AssociationSettings(min_score=0, start_score=0, patience=1, adaptation=0.4)
FIELDS = {
    "trail_age": (),  # on a log scale
    "trail_presence": (),  # the share of recent frames that had a box
    "trail_gap": (),  # the time since the box before, on a log scale
    "trail_fit": (),  # the IoU with its prediction
    "trail_recent_fit": (),
    "trail_strength": (),  # of its recent boxes
    "trail_margin": (),  # over the best rival match, from -1 to 1
    "trail_residual": AXES,  # from the prediction to the box
    "trail_offset": AXES,  # from the box to the filtered estimate
    "trail_speed": (),  # to the right, on a log scale
    "trail_descent": (),  # the same downwards
    "trail_travel": (),  # the distance from its first box, in box heights on a log scale
    "trail_doubling": (),  # how far its recent boxes have doubled an older trail's
}
AGE_UNIT, LONGEST_AGE, GAP_UNIT = 0.2, 5.0, 0.1  # seconds
MARGIN_UNIT = 4.0
TRAVEL_UNIT = 0.2
SPEED_UNIT = 0.5  # box heights a second


@compiled
def write(marks: np.ndarray, trails: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From TRACK records. Returns each box's (N,) standing in time, and its (N,) fit."""
    standings, fits, points = np.zeros(len(boxes)), np.zeros(len(boxes)), to_points(boxes)
    for mark in marks:
        mark.trail_age = mark.trail_fit = mark.trail_recent_fit = mark.trail_strength = np.nan
    for trail in trails:
        i = trail.row
        if i < 0 or trail.hits < 2:
            continue
        mark, width, height = marks[i], boxes[i, 2] - boxes[i, 0], boxes[i, 3] - boxes[i, 1]
        standings[i], fits[i] = trail.presence * trail.recent_score, trail.fit
        mark.trail_age = np.log1p(min(trail.age, LONGEST_AGE) / AGE_UNIT)
        mark.trail_gap = np.log1p(trail.last_gap / GAP_UNIT)
        mark.trail_presence, mark.trail_strength = trail.presence, trail.recent_score
        mark.trail_fit, mark.trail_recent_fit = trail.fit, trail.recent_fit
        mark.trail_margin = np.tanh(trail.margin / MARGIN_UNIT)
        mark.trail_speed = np.arcsinh(trail.velocity[0] / height / SPEED_UNIT)
        mark.trail_descent = np.arcsinh(trail.velocity[1] / height / SPEED_UNIT)
        travel = np.hypot(points[i, 0] - trail.origin[0], points[i, 1] - trail.origin[1]) / height
        mark.trail_travel, mark.trail_doubling = np.log1p(travel / TRAVEL_UNIT), trail.recent_doubling
        for k, unit in enumerate((width, height, 1.0, 1.0)):
            mark.trail_residual[k] = trail.residual[k]
            mark.trail_offset[k] = (trail.position[k] - points[i, k]) / unit
        mark.trail_residual[0] *= height / width
    return standings, fits
