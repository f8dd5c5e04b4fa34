"""The camera's motion: from the pictures where there are any, and from the boxes.

A path is (length, 2) complex a, b: what a still camera would see at z = x + iy is at a z + b in that frame.
"""

import numpy as np

from tracking.geometry.boxes import to_points
from tracking.linking.tracklets import Tracklets
from tracking.table import BoxTable, Video

ROUNDS = 12
FIRST_NOISE = 0.03  # box heights a frame, of a box's step and of the camera's
TAILS = 6.0  # Student's t, in median squared errors
STEADY_SECONDS = 4.0


def with_camera_path(video: Video, detections: BoxTable) -> Video:
    """The path that the pictures show, and on top of it the shifts that the associated boxes still have in common."""
    path = np.tile([1 + 0j, 0], (video.length, 1)) if video.warps is None else _path_of_warps(video.warps, video)
    table = Tracklets.of(detections.bare().replace(ids=detections.serials)).table
    shifts = _common_shifts(table, steadied(table, path), video.length)
    path[:, 1] += path[:, 0] * (shifts @ [1, 1j])
    return video._replace(camera_path=path)


def _path_of_warps(warps: np.ndarray, video: Video) -> np.ndarray:
    """A steady zoom or roll is left out: it would grow without bound, and straight lines predict it well enough."""
    from scipy.ndimage import uniform_filter1d  # late, since work on boxes alone need not wait for it

    centre, turns = complex(video.width, video.height) / 2, np.log(warps[:, 0])
    a = np.exp(np.cumsum(turns - uniform_filter1d(turns, round(STEADY_SECONDS * video.fps) + 1)))
    drift = np.cumsum((warps @ [centre, 1] - centre) / a)
    return np.column_stack([a, a * (drift - centre) + centre])


def _common_shifts(table: BoxTable, points: np.ndarray, length: int) -> np.ndarray:
    """(length, 2): how far the (N, 4) points of tracklets have all shifted since frame 0, in pixels.

    A box's step is its object's own steady step plus the camera's. The two are fitted in turn, with Student's t for
    the errors. The spread of the camera's steps is fitted too, so that a still camera comes out still. A steady pan
    cannot be told from walking, and need not be: a straight line predicts both.
    """
    rows = np.flatnonzero((np.diff(table.ids) == 0) & (np.diff(table.frames) == 1)) + 1
    camera = np.zeros((length, 2))
    if not len(rows):
        return camera
    frames, owners, heights = table.frames[rows], table.ids[rows], np.exp(points[rows, 3])
    for axis in range(2):
        steps = points[rows, axis] - points[rows - 1, axis]
        weights, spread = 1 / (FIRST_NOISE * heights) ** 2, (FIRST_NOISE * np.median(heights)) ** 2
        for _ in range(ROUNDS):
            own = np.bincount(owners, weights * (steps - camera[frames, axis])) / (np.bincount(owners, weights) + 1e-12)
            precision = np.bincount(frames, weights, length) + 1 / spread
            camera[:, axis] = np.bincount(frames, weights * (steps - own[owners]), length) / precision
            errors = (steps - own[owners] - camera[frames, axis]) ** 2 + 1 / precision[frames]
            noise = max(float(np.median(errors / heights**2)), 1e-6) * heights**2
            weights = TAILS / 2 / (TAILS * noise + errors)
            spread = np.mean(camera[frames, axis] ** 2 + 1 / precision[frames])
    return np.cumsum(camera, axis=0)


def steadied(table: BoxTable, path: np.ndarray) -> np.ndarray:
    """(N, 4) points of the boxes as a still camera would see them."""
    a, b = path[table.frames].T
    return _moved(to_points(table.boxes), 1 / a, -b / a)


def in_view(points: np.ndarray, frames: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Where the (N, 4) points of a still camera are in their frames. Beyond the video the camera stands still."""
    return _moved(points, *path[frames.clip(0, len(path) - 1)].T)


def _moved(points: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    centres = a * (points[:, 0] + 1j * points[:, 1]) + b
    return np.column_stack([centres.real, centres.imag, points[:, 2:] + np.log(abs(a))[:, None]])
