"""The camera's warp from one picture to the next, by sparse optical flow on the background."""

import numpy as np

from tracking.io.opencv import cv2
from tracking.table import State

WORKING_SIDE = 480  # pixels of the picture's longer side; the distances below are in these
POINT_SPACING = 28
BOX_MARGIN = 3
FLOW_WINDOW, PYRAMID_LEVELS = (15, 15), 3
FEWEST_POINTS, LEAST_AGREEMENT = 8, 0.2
STILL = 0.06  # a median flow below this is the noise of a camera that stands still
LARGEST_TURN = 0.25  # a larger log zoom or roll in one frame is a cut, or a failed fit
NO_WARP = np.array([1, 0], complex)


def find_warp(state: State, picture: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(2,) complex, as in `Video.warps`. What lies in the (N, 4) boxes may move by itself, and is left out.

    `state` starts empty, and keeps the last picture and its background points.
    """
    scale = max(max(picture.shape) / WORKING_SIDE, 1.0)
    grey = _shrunk(picture, scale)
    warp = _fit(state["grey"], grey, state["points"]) * (1, scale) if len(state.get("points", ())) else NO_WARP
    state.update(grey=grey, points=_background(grey.shape, boxes / scale))
    return warp


def _shrunk(picture: np.ndarray, scale: float) -> np.ndarray:
    """Sampling twice as finely and then averaging is nearly as smooth as averaging all, and far quicker."""
    size = np.maximum(np.round(np.array(picture.shape[1::-1]) / scale), 1).astype(int)
    grey = cv2.resize(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), (2 * size).tolist())
    return cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_AREA)


def _background(shape: tuple[int, ...], boxes: np.ndarray) -> np.ndarray:
    """(P, 2): the points of a grid that are in none of the boxes."""
    x, y = (np.arange(POINT_SPACING / 2, side, POINT_SPACING, dtype=np.float32) for side in shape[::-1])
    low, high = boxes[:, :2, None] - BOX_MARGIN, boxes[:, 2:, None] + BOX_MARGIN
    columns, rows = ((at > low[:, k]) & (at < high[:, k]) for k, at in enumerate((x, y)))
    return np.stack(np.meshgrid(x, y), axis=-1)[~(rows.T @ columns)]


def _fit(before: np.ndarray, after: np.ndarray, points: np.ndarray) -> np.ndarray:
    if len(points) < FEWEST_POINTS:
        return NO_WARP
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), None, None, FLOW_WINDOW, PYRAMID_LEVELS
    )
    points, moved = points[found[:, 0] > 0], moved[found[:, 0] > 0]
    if len(points) < FEWEST_POINTS or np.median(np.linalg.norm(moved - points, axis=1)) < STILL:
        return NO_WARP
    matrix, agreed = cv2.estimateAffinePartial2D(points, moved, ransacReprojThreshold=1.0)
    if matrix is None or agreed.sum() < max(FEWEST_POINTS, LEAST_AGREEMENT * len(points)):
        return NO_WARP
    warp = (matrix[0] + 1j * matrix[1])[::2]
    return warp if abs(warp[0] - 1) < LARGEST_TURN else NO_WARP
