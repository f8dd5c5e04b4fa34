"""The camera's move from one picture to the next, by sparse optical flow on the background."""

import numpy as np

from tracking.io.opencv import cv2

WORKING_SIDE = 480  # pixels of the picture's longer side; the distances below are in these
POINT_SPACING = 28
FEWEST_POINTS = 8
STILL = 0.06  # a median flow below this is the noise of a camera that stands still
LARGEST_TURN = 0.25  # a larger log zoom or roll in one frame is a cut, or a failed fit
NO_MOVE = np.array([1, 0], complex)


class CameraWatcher:
    """Takes the pictures of one video in turn."""

    def __init__(self) -> None:
        self.grey, self.points = np.empty((0, 0), np.uint8), np.empty((0, 2), np.float32)

    def step(self, picture: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """(2,) complex, as in `Video.moves`. What lies in the (N, 4) boxes may move by itself, and is left out."""
        scale = max(max(picture.shape) / WORKING_SIDE, 1.0)
        grey = _shrunk(picture, scale)
        move = _fit(self.grey, grey, self.points) * (1, scale)
        self.grey, self.points = grey, _background(grey.shape, boxes / scale)
        return move


def _shrunk(picture: np.ndarray, scale: float) -> np.ndarray:
    """Sampling twice as finely and then averaging is nearly as smooth as averaging all, and far quicker."""
    size = np.maximum(np.round(np.array(picture.shape[1::-1]) / scale), 1).astype(int)
    grey = cv2.resize(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), (2 * size).tolist())
    return cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_AREA)


def _background(shape: tuple[int, ...], boxes: np.ndarray) -> np.ndarray:
    """(P, 2): the points of a grid that are in none of the boxes."""
    x, y = (np.arange(POINT_SPACING / 2, side, POINT_SPACING, dtype=np.float32) for side in shape[::-1])
    columns, rows = ((at > boxes[:, k, None] - 3) & (at < boxes[:, k + 2, None] + 3) for k, at in enumerate((x, y)))
    return np.stack(np.meshgrid(x, y), axis=-1)[~(rows.T @ columns)]


def _fit(before: np.ndarray, after: np.ndarray, points: np.ndarray) -> np.ndarray:
    if len(points) < FEWEST_POINTS:
        return NO_MOVE
    moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, points, points.copy(), None, None, (15, 15), 3)
    points, moved = points[found[:, 0] > 0], moved[found[:, 0] > 0]
    if len(points) < FEWEST_POINTS or np.median(np.linalg.norm(moved - points, axis=1)) < STILL:
        return NO_MOVE
    matrix, agreed = cv2.estimateAffinePartial2D(points, moved, ransacReprojThreshold=1.0)
    if matrix is None or agreed.sum() < max(FEWEST_POINTS, len(points) / 5):
        return NO_MOVE
    move = (matrix[0] + 1j * matrix[1])[::2]
    return move if abs(move[0] - 1) < LARGEST_TURN else NO_MOVE
