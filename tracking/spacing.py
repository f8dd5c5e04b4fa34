"""Frames that come at uneven times, laid out on a steady clock with room for those that were dropped."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from tracking.io.footage import Pictures
from tracking.limits import MAX_FPS, MIN_FPS
from tracking.table import BoxTable

LONGEST_STEP = 1000.0  # seconds between two timestamps
BRISK_SHARE = 0.2  # of the steps between frames. Room for a dropped frame costs less than squeezing one in


def usual_rate(seconds: np.ndarray) -> float:
    """Frames a second where none are dropped, from two or more rising times."""
    step = np.quantile(np.diff(seconds), BRISK_SHARE, method="lower")
    return float(np.clip(1 / step, MIN_FPS, MAX_FPS))


class Spacing(NamedTuple):
    """Frame k is at the tick `places[k]` of the steady clock."""

    places: np.ndarray

    @classmethod
    def of(cls, seconds: np.ndarray, fps: float) -> Self:
        """A frame that comes early, or whose time runs backwards, counts as the next one."""
        elapsed = np.diff(seconds, prepend=seconds[:1]).clip(0, LONGEST_STEP)
        steps = np.round(elapsed * fps).clip(min=1)
        return cls(np.cumsum(steps, dtype=np.int64) - 1)

    @property
    def length(self) -> int:
        """In ticks."""
        return int(self.places.max(initial=-1)) + 1

    def spread(self, table: BoxTable) -> BoxTable:
        """On the steady clock."""
        return table.replace(frames=self.places[table.frames])

    def gathered(self, table: BoxTable) -> BoxTable:
        """Back on the frames' own numbers, without the rows that lie between frames."""
        table = table[np.isin(table.frames, self.places)]
        return table.replace(frames=self.places.searchsorted(table.frames))

    def pictures(self, read: Pictures) -> Pictures:
        """A frame that was dropped has the picture of the one before."""

        def repeated(ticks: Iterable[int]) -> Iterator[np.ndarray]:
            frames, counts = np.unique(self.places.searchsorted(list(ticks), "right") - 1, return_counts=True)
            for picture, count in zip(read(frames), counts, strict=True):
                yield from [picture] * count

        return repeated
