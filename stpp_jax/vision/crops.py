"""Cutting boxes out of a picture."""

import numpy as np

from tracking.io.opencv import cv2

SURROUND = np.array([1.6, 1.25])  # a crop's width and height, as multiples of its box's
MOST_SAMPLES = 3  # a side, for each pixel of a crop


def crops(picture: np.ndarray, boxes: np.ndarray, height: int) -> np.ndarray:
    """(N, height, height / 2, 3): the (N, 4) boxes with their surroundings. Beyond the picture it is grey."""
    size = np.array([height // 2, height])
    out = np.empty((len(boxes), height, height // 2, 3), np.uint8)
    for box, crop in zip(boxes, out, strict=True):
        extent = (box[2:] - box[:2]) * SURROUND
        samples = int(np.clip(round(extent[1] / height), 1, MOST_SAMPLES))
        step = extent / (samples * size)
        origin = (box[:2] + box[2:] - extent + step - 1) / 2  # OpenCV puts a pixel's centre on its number
        fine = cv2.warpAffine(
            picture,
            np.column_stack([np.diag(step), origin]),
            (samples * size).tolist(),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=(114, 114, 114),
        )
        crop[:] = cv2.resize(fine, size.tolist(), interpolation=cv2.INTER_AREA)
    return out
