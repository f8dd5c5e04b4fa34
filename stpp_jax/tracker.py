"""The live tracker."""

import itertools
import math
from pathlib import Path
from typing import Any, Self

import numpy as np

from stpp_jax import runtime, step
from stpp_jax.checkpoints import trackers
from stpp_jax.checkpoints.model import Model
from stpp_jax.cues import returns
from stpp_jax.inputs import can_see, detection_array, embedding_array, ground_of, is_supervision, picture_array
from stpp_jax.point_process import passes
from tracking.association import live
from tracking.association.state import reserve, tracks_of
from tracking.errors import InputError
from tracking.geometry.ground import Ground
from tracking.io.footage import Pictures
from tracking.spacing import LONGEST_STEP
from tracking.table import BoxTable, State, Video, checked_video
from tracking.threads import ahead
from tracking.windows import frames_in, windows_of

SHORTEST_STEP = 1e-4  # seconds
STRETCH = 1000  # frames of a file, whose tracks are packed into a table at a time


class Tracker:
    """Tracks one camera, a frame at a time, and never looks ahead. Identities count from 1 in each instance.

    Args:
        image_size: Width and height in pixels.
        fps: Calls of `update` for each second of video.
        filter: Rate the detections with the point process. Without it and without frames, JAX is never loaded.
        checkpoint: A folder that `stpp train` made, "shipped", "pedestrians", or "none" for no weights.
        class_agnostic: Ignore the classes. Otherwise a track prefers boxes of its own class.
        calibration: The file of a fixed camera's calibration. The motion cue then works on the ground plane.
        device: The JAX platform that runs the networks.
        options: Settings by the names of the flags of `stpp track`, such as `patience=5`.
    """

    def __init__(
        self,
        image_size: tuple[int, int],
        fps: float = 30,
        *,
        filter: bool = True,
        checkpoint: str | Path | Model = "shipped",
        class_agnostic: bool = False,
        calibration: str | Path | Ground | None = None,
        device: str | None = "cpu",
        **options: Any,
    ) -> None:
        video = checked_video(image_size, fps, length=1)
        self._video = video._replace(ground=ground_of(calibration, video))
        self._model = runtime.open_model(checkpoint, options, device).using(filter=bool(filter))
        self._agnostic, self._options = bool(class_agnostic), options
        self._boxes_alone = not self._model.rates and not self._model.cue_names(seeing=False)
        self._rehearse()

    def _rehearse(self) -> None:
        """Leaves nothing to compile once a stream of boxes has begun."""
        self.reset()
        for _ in range(2):
            self.update([[0, 0, 1, 1, 1]])
        self.coasting()
        if self._model.rates:
            passes.compile_ahead(self._model, self._video)
        self.reset()

    def reset(self) -> None:
        """Forgets everything: the next identity is 1 again."""
        self._model = self._model.using(external_embeddings=False)
        self._state: State = step.new_state(self._model, self._video) | {"time": math.nan}

    def update(
        self, detections: Any, frame: Any = None, *, timestamp: float | None = None, embeddings: Any = None
    ) -> Any:
        """Takes the next frame's detections, and returns those that are on a confirmed track, in their order.

        Args:
            detections: (N, 5) or (N, 6): x1, y1, x2, y2 in pixels, a score on any scale, and perhaps a class. None
                and [] are empty frames. Rows that are not finite or have no area are passed over.
            frame: The picture, as (height, width, 3) BGR uint8. The first one loads the backbone, and may download it.
            timestamp: Seconds on any clock, for streams that drop frames. If it runs backwards, as at the start of a
                new file, the frame counts as the next one.
            embeddings: (N, D) appearance vectors, which count as far as the video shows them to tell its objects
                apart. They take the place of those from the pictures.

        Returns:
            (M, 8): x1, y1, x2, y2, identity, score, class, and the index of the input row. The score is the chance
            that the box is right. For a `supervision.Detections`, its tracked rows with `tracker_id`.
        """
        array, state = detection_array(detections), self._state
        if frame is not None:
            frame = picture_array(frame, self._video)
            frame = frame if can_see(self._model) else None
        if embeddings is not None:
            embeddings = self._accept(embedding_array(embeddings, len(array))) if len(array) else None
        dt = self._advance_clock(timestamp)
        if self._boxes_alone and frame is None and embeddings is None and "encoder" not in state:
            pool, scene = reserve(state["association"], len(array)), state["association"]["scene"]
            tracks = live.plain_step(pool, scene, state["scores"], array, self._agnostic, dt)
        else:
            table = live.table_of(array, embeddings, self._agnostic)
            video = self._video if 1 / dt == self._video.fps else self._video._replace(fps=1 / dt)
            kept = step.step(self._model, state, table, video, frame)
            pool, scene = state["association"]["pool"], state["association"]["scene"]
            columns = kept.boxes, kept.scores, kept.levels, kept.classes
            tracks = live.report(pool, scene, state["scores"], array, kept.sources, columns, self._model.rates)
            returns.recognise(self._model, state, tracks, self._video, dt)
        if type(detections) is np.ndarray or not is_supervision(detections):
            return tracks
        tracked = detections[tracks[:, 7].astype(int)]
        tracked.tracker_id = tracks[:, 4].astype(int)
        return tracked

    def coasting(self) -> np.ndarray:
        """(L, 8) like `update`, with the index -1: where the objects that were just lost are likely to be."""
        association = self._state["association"]
        return live.coasting(tracks_of(association), association["scene"])

    def _accept(self, embeddings: np.ndarray) -> np.ndarray:
        """From the first of the user's embeddings on, ours are no longer used."""
        association = self._state["association"]
        if not self._model.external_embeddings:
            self._model = self._model.using(external_embeddings=True)
            association.pop("gallery", None)
        if "gallery" in association and (size := association["gallery"]["means"].shape[1]) != embeddings.shape[1]:
            raise InputError(f"embeddings had {size} values each, and now have {embeddings.shape[1]}")
        return embeddings

    def _advance_clock(self, timestamp: float | None) -> float:
        """Seconds since the last frame."""
        dt, state = 1 / self._video.fps, self._state
        if timestamp is None:
            state["time"] += dt
            return dt
        if not math.isfinite(timestamp):
            raise InputError(f"the timestamp must be finite, and not {timestamp}")
        elapsed, state["time"] = float(timestamp) - state["time"], float(timestamp)
        return min(max(elapsed, SHORTEST_STEP), LONGEST_STEP) if elapsed > 0 else dt

    def save(self, path: str | Path) -> None:
        """Writes the tracker's state, without the weights, to one file of plain arrays."""
        trackers.save(Path(path), self._model, self._video, self._agnostic, self._options, self._state)

    @classmethod
    def load(cls, path: str | Path, checkpoint: str | Path | Model = "shipped", device: str = "cpu") -> Self:
        """The tracker that was saved to `path`, ready to go on. If that had weights of your own, pass them again."""
        saved = trackers.load(Path(path), runtime.open_model(checkpoint, {}))
        tracker = cls(checkpoint=checkpoint, device=device, **saved.arguments)
        tracker._model = tracker._model.using(external_embeddings=saved.external_embeddings)
        tracker._state = trackers.restored(tracker._state, saved.state, tracker._video)
        return tracker

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """A copy may be in another process, which has yet to compile anything."""
        runtime.prepare_jax()
        vars(self).update(attributes)
        self._rehearse()
        vars(self).update(attributes)


def track_online(
    model: Model,
    detections: BoxTable,
    video: Video,
    pictures: Pictures | None = None,
    seconds: np.ndarray | None = None,
) -> BoxTable:
    """What a `Tracker` reports in each frame, and what it has coasting. Long empty stretches are passed over.

    `seconds` has each frame's time, where they are uneven.
    """
    tracker = Tracker(video[:2], video.fps, filter=model.filter, checkpoint=model, calibration=video.ground)
    frames = np.fromiter(frames_in(windows_of(detections, video)), np.int64)
    decoded = ahead(iter(pictures(frames))) if pictures else itertools.repeat(None)

    def track(stretch: np.ndarray) -> BoxTable:
        given = detections[detections.between(stretch[0], stretch[-1] + 1)]
        rows = np.column_stack([given.boxes, given.scores, given.classes])
        starts, stops = np.searchsorted(given.frames, [stretch, stretch + 1]).tolist()
        times = [None] * len(stretch) if seconds is None else seconds[stretch].tolist()
        found = []
        for start, stop, time in zip(starts, stops, times, strict=True):
            reported = tracker.update(rows[start:stop], next(decoded), timestamp=time)
            reported[:, 7] = given.sources[start + reported[:, 7].astype(int)]
            found.append(np.concatenate([reported, tracker.coasting()]))
        rows = np.concatenate(found)
        ids, classes, sources = rows[:, [4, 6, 7]].astype(np.int64).T
        tracks = BoxTable.of(np.repeat(stretch, list(map(len, found))), rows[:, :4], rows[:, 5], ids, classes)
        return tracks.replace(sources=sources)

    stretches = (frames[start : start + STRETCH] for start in range(0, len(frames), STRETCH))
    tracks = BoxTable.gathered(map(track, stretches), len(detections))
    next(decoded, None)  # a reader finds out at its end whether it has too many pictures
    return tracks
