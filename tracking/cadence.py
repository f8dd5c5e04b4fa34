"""A detector that ran on every n-th frame. Those frames are tracked as a slower video, and the others filled in."""

from typing import NamedTuple, Self

import numpy as np

from tracking.io.footage import Pictures
from tracking.linking.tracklets import Tracklets
from tracking.polish.timeline import interpolate
from tracking.table import BoxTable, Video

FEWEST_FRAMES = 5
OUT_OF_TURN = 0.2  # the share of the detector's runs that may come early
LONGEST_STEP = 2.0  # seconds


class Cadence(NamedTuple):
    """The detector ran on `frames`, which are about `step` apart. That is 2.5 at 12 of 30 frames a second."""

    frames: np.ndarray
    step: float

    @classmethod
    def of(cls, detections: BoxTable, video: Video) -> Self | None:
        """None unless few frames in a row have detections. A frame that comes out of turn gets a step of its own."""
        seen = np.unique(detections.frames)
        gaps = np.diff(seen)
        if len(seen) < FEWEST_FRAMES:
            return None
        usual = np.quantile(gaps, OUT_OF_TURN, method="higher")
        if not 1 < usual <= LONGEST_STEP * video.fps:
            return None
        step = float(gaps[abs(gaps - usual) <= 1].mean())
        ticks = np.append(0, np.cumsum(np.maximum(np.round(gaps / step), 1)))
        return cls(np.interp(np.arange(ticks[-1] + 1), ticks, seen).round().astype(np.int64), step)

    def slowed(self, detections: BoxTable, video: Video) -> tuple[BoxTable, Video]:
        slow = video._replace(fps=video.fps / self.step, length=len(self.frames))
        return detections.replace(frames=np.searchsorted(self.frames, detections.frames)), slow

    def restored(self, table: BoxTable) -> BoxTable:
        """Back on the video's own clock."""
        return table.replace(frames=self.frames[table.frames])

    def filled(self, tracks: BoxTable) -> BoxTable:
        """`restored`, with straight lines through the frames that the detector skipped."""
        whole = Tracklets.of(tracks)
        runs = whole.cut(whole.gaps > 1)
        lines = interpolate(runs._replace(table=self.restored(runs.table)))
        return lines.replace(ids=np.unique(tracks.ids)[whole.table.ids[runs.first]][lines.ids])


def at_own_pace(
    detections: BoxTable, video: Video, pictures: Pictures | None
) -> tuple[Cadence | None, BoxTable, Video, Pictures | None]:
    """The input without the frames that the detector skipped, if it did."""
    if not (cadence := Cadence.of(detections, video)):
        return None, detections, video, pictures
    read = pictures and (lambda frames: pictures(cadence.frames[frame] for frame in frames))
    return cadence, *cadence.slowed(detections, video), read
