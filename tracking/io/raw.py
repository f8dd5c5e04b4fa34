"""One clip's detections as a reader hands them over, before the size and length of the video are known."""

import warnings
from typing import NamedTuple

import numpy as np

from tracking.errors import InputError
from tracking.io.rows import Rows
from tracking.table import BoxTable

LARGEST_FRACTION = 2.0  # of the image, which boxes may reach out of


class RawDetections(NamedTuple):
    rows: Rows
    names: dict[int, str]  # of the classes
    fractional: bool = False  # whether the boxes are in fractions of the image
    has_frame_zero: bool = False  # even if nothing was detected in it

    def table(self, origin: str, length: int, size: tuple[int, int] | None) -> tuple[BoxTable, int]:
        """The boxes that have an area, in pixels, and the number of the first frame. Messages call them `origin`."""
        rows = self.rows
        if self.fractional:
            if not size:
                raise InputError(f"{origin} has boxes in fractions of the image: give --video or --image_size")
            rows = rows._replace(boxes=rows.boxes * (*size, *size))
        first_frame = 0 if self.has_frame_zero else rows.first_frame
        table = rows.detections(first_frame, length)
        total, dropped = len(rows.frames), len(rows.frames) - len(table)
        if dropped > len(table):
            cause = "their width or height is 0 or less. Are the columns what they are taken for?"
            warnings.warn(f"{origin}: leaving out {dropped:,} of {total:,} boxes, because {cause}", stacklevel=1)
        return table, first_frame


def are_fractions(boxes: np.ndarray) -> bool:
    """Whether (N, 4) boxes are in fractions of the image, and not in pixels."""
    return bool((abs(boxes) <= LARGEST_FRACTION).all() and (boxes % 1).any())


def by_clip(whole: RawDetections, clips: np.ndarray) -> dict[str, RawDetections]:
    """Split by the (N,) name of each row's clip."""
    return {clip: whole._replace(rows=whole.rows.part(clips == clip)) for clip in sorted(set(clips))}
