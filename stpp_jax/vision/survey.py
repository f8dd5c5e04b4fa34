"""The one pass through a video's pictures: the camera's moves, a look at the detections, and the keyframes."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.vision.watcher import Glimpse, Watcher
from tracking.io.keyframes import Keyframes
from tracking.scores import calibrated
from tracking.table import BoxTable, Video
from tracking.threads import ahead
from tracking.windows import Window, frames_in

KEYFRAMES_PER_SECOND = 10


class Survey(NamedTuple):
    """One window, as a video of its own."""

    detections: BoxTable
    video: Video  # with the camera's moves, and with scenery if the process has the image stream
    verdicts: np.ndarray  # (N, VERDICT_SIZE), zero for a box that was not looked at
    looks: np.ndarray  # (N, look_size), likewise
    keyframes: Keyframes


def survey(
    model: Model, detections: BoxTable, video: Video, pictures: Iterable[np.ndarray], windows: list[Window]
) -> Iterator[Survey]:
    """Each window in turn. `pictures` are those of `frames_in(windows)`. What a window no longer needs is let go."""
    watcher, levels = Watcher(model), calibrated(detections).scores
    stride, keyframes = max(round(video.fps / KEYFRAMES_PER_SECOND), 1), Keyframes()

    def prepared() -> Iterator[tuple]:
        for frame, picture in zip(frames_in(windows), pictures, strict=True):
            rows = detections.between(frame, frame + 1)
            if frame % stride == 0 and model.settings.vision.sightings:
                keyframes.keep(frame, picture)
            yield frame, watcher.prepare(picture, detections.boxes[rows], levels[rows], 1 / video.fps)

    # Decoding and the optical flow run beside the networks.
    stream = ((frame, watcher.glimpse(ready)) for frame, ready in ahead(prepared()))
    glimpses: dict[int, Glimpse] = {}
    for window in windows:
        glimpses = {frame: glimpse for frame, glimpse in glimpses.items() if frame >= window.first}
        glimpses.update(itertools.islice(stream, window.last - window.first - len(glimpses)))
        moves, scenery, verdicts, looks = zip(*glimpses.values(), strict=True)
        boxes, clip = window.of(detections, video)
        yield Survey(
            boxes,
            clip._replace(moves=np.array(moves), scenery=None if scenery[0] is None else scenery),
            np.concatenate(verdicts),
            np.concatenate(looks),
            keyframes.part(window.first, window.last),
        )
