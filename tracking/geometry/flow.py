"""The camera's warp from one picture to the next, by sparse optical flow on the background, and scene cuts."""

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
TOLERANCE, PARALLAX = 1.0, 0.3  # a point agrees with a warp within so many pixels, or this share of the median flow
THUMBNAIL = (64, 48)
FINE_BLUR, COARSE_BLUR = 0.7, 4.0  # a thumbnail keeps what lies between, which a change of light leaves alone
THUMBNAIL_MIDDLE = np.s_[10:-10, 16:-16]  # is sought anywhere in the next, so that a whip pan is no cut
FAINTEST = 0.5  # grey levels: the spread of a thumbnail that shows nothing
# At a cut no warp fits, and the likeness of two thumbnails falls below this, and below a share of its recent least.
CUT_LIKENESS, CUT_FALL, RECENT_PICTURES = 0.55, 0.6, 4
NO_WARP = np.array([1, 0], complex)


def find_warp(state: State, picture: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, bool]:
    """(2,) complex, as in `Video.warps`, and whether the picture opens another shot.

    What lies in the (N, 4) boxes may move by itself, and is left out. `state` starts empty, and keeps the last picture.
    """
    scale = max(max(picture.shape) / WORKING_SIDE, 1.0)
    grey = _shrunk(picture, scale)
    warp = _fit(state["grey"], grey, state["points"]) if "grey" in state else None
    leapt = _leaps(state, _thumbnail(grey))
    state.update(grey=grey, points=_background(grey.shape, boxes / scale))
    return (NO_WARP, leapt) if warp is None else (warp * (1, scale), False)


def _thumbnail(grey: np.ndarray) -> np.ndarray:
    small = cv2.resize(grey, THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)
    return cv2.GaussianBlur(small, (0, 0), FINE_BLUR) - cv2.GaussianBlur(small, (0, 0), COARSE_BLUR)


def _leaps(state: State, thumbnail: np.ndarray) -> bool:
    """Whether the picture is suddenly unlike the last. A blank one, as in a flash or a fade, is passed over."""
    if thumbnail[THUMBNAIL_MIDDLE].std() < FAINTEST:
        return False
    last, state["thumbnail"] = state.get("thumbnail"), thumbnail
    if last is None:
        return False
    likeness = cv2.matchTemplate(thumbnail, last[THUMBNAIL_MIDDLE], cv2.TM_CCOEFF_NORMED).max()
    recent = state.get("likenesses", np.empty(0))
    state["likenesses"] = np.append(recent, likeness)[-RECENT_PICTURES:]
    return bool(len(recent) and likeness < min(CUT_LIKENESS, CUT_FALL * recent.min()))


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


def _fit(before: np.ndarray, after: np.ndarray, points: np.ndarray) -> np.ndarray | None:
    """None if the points do not agree on a warp."""
    if len(points) < FEWEST_POINTS:
        return None
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), None, None, FLOW_WINDOW, PYRAMID_LEVELS
    )
    points, moved = points[found[:, 0] > 0], moved[found[:, 0] > 0]
    if len(points) < FEWEST_POINTS:
        return None
    if (flow := float(np.median(np.linalg.norm(moved - points, axis=1)))) < STILL:
        return NO_WARP
    matrix, agreed = cv2.estimateAffinePartial2D(points, moved, ransacReprojThreshold=max(TOLERANCE, PARALLAX * flow))
    if matrix is None or agreed.sum() < max(FEWEST_POINTS, LEAST_AGREEMENT * len(points)):
        return None
    warp = (matrix[0] + 1j * matrix[1])[::2]
    return warp if abs(warp[0] - 1) < LARGEST_TURN else None
