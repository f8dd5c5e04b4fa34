"""Which boxes to look at, where there are more than there is time for, and cutting them out of a picture."""

import numpy as np

from tracking.geometry.surroundings import surroundings
from tracking.io.opencv import cv2
from tracking.table import BoxTable, State

UPRIGHT_SURROUND = (1.6, 1.25)
MOST_SAMPLES = 3  # a side, for each pixel of a crop
BATCH_CROPS = 4  # on a CPU a larger batch is hardly quicker, and its padding costs as much as a crop
GREY = (114, 114, 114)
SAME_OBJECT_IOU = 0.5
LONGEST_WAIT = 1.0  # seconds, which a box that is new counts as having waited
FAINTEST = 0.1  # the level of a box that is worth an embedding
LEAST_URGENCY = 0.1  # of a box whose level is 0


def take_turns(state: State, detections: BoxTable, looks_per_second: float, dt: float) -> np.ndarray:
    """(N,) bool for one frame's calibrated detections. New and strong ones come first. `state` starts empty.

    The looks that empty frames do not need are saved up, for a detector that skips frames.
    """
    dt += state.pop("idle", 0.0)
    if not len(detections):
        state["idle"] = dt
        return np.zeros(0, bool)
    boxes, earlier = detections.boxes, state.get("boxes", ())
    now = np.zeros(len(boxes), np.int64)
    around = surroundings(now, boxes, now, BoxTable.of(np.zeros(len(earlier)), earlier))
    same = np.where(around.overlap > SAME_OBJECT_IOU, around.nearest, -1)
    waits = np.append(state.get("waits", np.empty(0)) + dt, LONGEST_WAIT)[same]
    urgency = np.minimum(waits, LONGEST_WAIT) * (detections.levels + LEAST_URGENCY)
    chosen = np.argsort(np.argsort(-urgency, kind="stable")) < looks_per_second * min(dt, LONGEST_WAIT)
    state.update(boxes=boxes, waits=waits * ~chosen)
    return chosen


def all_or_none(state: State, detections: BoxTable, looks_per_second: float, dt: float) -> np.ndarray:
    """(N,) bool for one frame's calibrated detections: all, once the looks for that are saved up. `state` starts empty.

    Were rivals to take turns, a track would jump to whichever had been looked at. A second's looks go to the strongest.
    """
    most = looks_per_second * LONGEST_WAIT
    state["saved"] = min(state.get("saved", most) + looks_per_second * dt, most)
    chosen = (np.argsort(np.argsort(-detections.levels, kind="stable")) + 1 <= most) & (detections.levels >= FAINTEST)
    chosen &= chosen.sum() <= state["saved"]
    state["saved"] -= chosen.sum()
    return chosen


def crops(
    picture: np.ndarray, boxes: np.ndarray, size: tuple[int, int], surround: tuple[float, float] = (1, 1)
) -> np.ndarray:
    """(N, height, width, 3): the (N, 4) boxes, stretched to a (width, height). Beyond the picture it is grey.

    `surround` is a crop's width and height as multiples of its box's.
    """
    extents = (boxes[:, 2:] - boxes[:, :2]) * surround
    grids = (extents / size).round().clip(1, MOST_SAMPLES).astype(int) * size
    steps = extents / grids
    origins = (boxes[:, :2] + boxes[:, 2:] - extents + steps - 1) / 2  # OpenCV puts a pixel's centre on its number
    out, flags = np.empty((len(boxes), *size[::-1], 3), np.uint8), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for crop, grid, (across, down), (x, y) in zip(out, grids.tolist(), steps, origins, strict=True):
        fine = cv2.warpAffine(picture, np.array([[across, 0, x], [0, down, y]]), grid, flags=flags, borderValue=GREY)
        crop[:] = cv2.resize(fine, size, interpolation=cv2.INTER_AREA)
    return out


def upright_crops(picture: np.ndarray, boxes: np.ndarray, height: int) -> np.ndarray:
    """(N, height, height / 2, 3): people with their surroundings, as the second look reads them."""
    return crops(picture, boxes, (height // 2, height), UPRIGHT_SURROUND)
