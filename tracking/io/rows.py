"""Rows of boxes from a file of any format, and the checks that they all go through."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tracking.geometry.boxes import usable
from tracking.limits import MAX_BOXES_PER_FRAME, MAX_CLASS, MAX_COORDINATE, MAX_FRAMES
from tracking.table import BoxTable

Refuse = Callable[[Any, str], None]  # raises an error that names the first row where an (N,) mask holds


class Rows(NamedTuple):
    """N boxes as a file gives them."""

    frames: np.ndarray  # (N,) counted from 0 or from 1
    boxes: np.ndarray  # (N, 4) left, top, width, height in pixels
    scores: np.ndarray  # (N,)
    classes: np.ndarray  # (N,)
    refuse: Refuse

    @property
    def first_frame(self) -> int:
        """The number of the video's first frame: 1, or 0 if the file uses it."""
        return int(self.frames.min(initial=1) != 0)

    def table(self, first_frame: int, length: int, ids: np.ndarray | int = -1) -> BoxTable:
        """For a video of `length` frames. Its `sources` are these rows."""
        corners = self._checked(first_frame, length)
        return BoxTable.of(self.frames - first_frame, corners, self.scores, ids, self.classes)

    def detections(self, first_frame: int, length: int) -> BoxTable:
        """The boxes that have an area. They may be millions, so no column is made twice, and blank ones are free."""
        corners = self._checked(first_frame, length)
        # One order within a frame, so that the order of the file's rows cannot matter.
        order = np.lexsort((self.classes, *corners.T, -self.scores, self.frames))
        order = order[usable(corners)[order]]
        corners = corners[order]
        return BoxTable.of([], []).replace(
            frames=self.frames[order].astype(np.int64) - first_frame,
            boxes=corners,
            scores=self.scores[order].astype(np.float64, copy=False),
            ids=np.broadcast_to(-1, len(order)),
            classes=self.classes[order].astype(np.int64) if self.classes.any() else np.zeros(len(order), np.int64),
            sources=order,
            embeddings=np.empty((len(order), 0), np.float32),
        )

    def _checked(self, first_frame: int, length: int) -> np.ndarray:
        """The (N, 4) corners, of rows that are all sound."""
        frames, boxes, scores, classes, refuse = self
        finite = np.isfinite(frames) & np.isfinite(boxes).all(axis=1) & np.isfinite(scores) & np.isfinite(classes)
        refuse(~finite, "a value is not finite")
        refuse((frames < 0) | (frames % 1 != 0), "the frame is not a whole number from 0 or 1")
        refuse(frames > MAX_FRAMES, f"the frame is past the limit of {MAX_FRAMES:,}")
        refuse((abs(boxes) > MAX_COORDINATE).any(axis=1), f"the box is past {MAX_COORDINATE:,.0f} pixels")
        refuse((abs(classes) >= MAX_CLASS) | (classes % 1 != 0), "the class is not a whole number")
        numbers, counts = np.unique(frames, return_counts=True)
        crowded = numbers[counts > MAX_BOXES_PER_FRAME]
        refuse(np.isin(frames, crowded), f"the frame has more than {MAX_BOXES_PER_FRAME:,} boxes")
        outside = f"the frame is outside the sequence's {first_frame} to {first_frame + length - 1} (see seqLength)"
        refuse((frames < first_frame) | (frames >= first_frame + length), outside)
        corners = boxes.astype(np.float64, order="C")
        corners[:, 2:] += corners[:, :2]
        return corners

    def part(self, chosen: np.ndarray) -> "Rows":
        """The rows where the (N,) mask holds. Errors still name their places in the whole file."""

        def refuse(faulty: np.ndarray, cause: str) -> None:
            if faulty.any():
                spread = np.zeros(len(chosen), bool)
                spread[chosen] = faulty
                self.refuse(spread, cause)

        return Rows(self.frames[chosen], self.boxes[chosen], self.scores[chosen], self.classes[chosen], refuse)
