"""Some of a video's pictures, kept in memory as JPEG so that they can be looked at again in any order."""

import bisect
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import numpy as np

from tracking.io.opencv import cv2

LONGEST_SIDE = 1920
QUALITY = 90


class Keyframes(dict[int, np.ndarray]):
    """Encoded pictures by frame."""

    def keep(self, frame: int, picture: np.ndarray) -> None:
        if (scale := LONGEST_SIDE / max(picture.shape)) < 1:
            picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        self[frame] = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1]

    def picture(self, frame: int) -> np.ndarray:
        """It may be smaller than the video."""
        return np.asarray(cv2.imdecode(self[frame], cv2.IMREAD_COLOR))

    def reader(self) -> Callable[[int], np.ndarray]:
        """`picture` for a sweep in either direction, which decodes the next one meanwhile."""
        pool, frames, last = ThreadPoolExecutor(1), sorted(self), 0
        decode = functools.lru_cache(2)(lambda frame: pool.submit(self.picture, frame))

        def read(frame: int) -> np.ndarray:
            nonlocal last
            wanted, place = decode(frame), bisect.bisect_left(frames, frame) + (1 if frame >= last else -1)
            decode(frames[place % len(frames)])
            last = frame
            return wanted.result()

        return read

    def part(self, start: int, stop: int) -> Self:
        """Those from `start`, which becomes frame 0, up to `stop`. Earlier ones are forgotten."""
        for frame in [frame for frame in list(self) if frame < start]:
            del self[frame]
        return type(self)({frame - start: self[frame] for frame in list(self) if frame < stop})
