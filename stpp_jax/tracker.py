"""The live tracker."""

import functools
import json
import math
import warnings
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from stpp_jax import runtime
from stpp_jax.checkpoints.model import BLIND, Model
from stpp_jax.inputs import detection_array, embedding_array, ground_of, is_supervision, picture_array
from stpp_jax.point_process.ratings import cleaned, trust_in
from stpp_jax.settings import Settings
from tracking.association import live
from tracking.association.appearance import Gallery
from tracking.association.core import NO_COSTS, Associator, Frame
from tracking.errors import InputError
from tracking.geometry.ground import Ground
from tracking.io.atomic import replacing
from tracking.scores import new_history, unrated_trust
from tracking.table import checked_video

if TYPE_CHECKING:  # these load JAX and OpenCV, which not every tracker needs
    from stpp_jax.point_process.live import LiveRater
    from stpp_jax.vision.live import LiveSight

STATE_FORMAT = 1
SHORTEST_STEP, LONGEST_STEP = 1e-4, 1000.0  # seconds


class Tracker:
    """Tracks one camera, a frame at a time, and never looks ahead. Identities count from 1 in each instance.

    Args:
        image_size: Width and height in pixels.
        fps: Calls of `update` for each second of video.
        filter: Rate the detections with the point process. Without it and without frames, JAX is never loaded.
        checkpoint: A folder that `stpp train` made, "shipped", or "none" for no weights.
        class_agnostic: Let a track go on with a box of another class.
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
        device: str = "cpu",
        **options: Any,
    ) -> None:
        self._video, self._agnostic, self._device = checked_video(image_size, fps), bool(class_agnostic), device
        self._ground = None if calibration is None else ground_of(calibration, self._video)
        self._filter, self._opened = bool(filter), functools.cache(lambda: runtime.open_model(checkpoint, options))
        self._settings = Settings().changed(**options)
        self._model: Model | None = None
        if filter or checkpoint != "shipped" or self._settings.cues.blind_names:
            self._model = self._opened()
            self._settings = self._model.settings
        self.reset()
        # A rehearsal, so that nothing is left to compile once a stream of boxes has begun.
        for _ in range(2):
            self.update([[0, 0, 1, 1, 1]])
        self.coasting()
        self.reset()

    def reset(self) -> None:
        """Forgets everything: the next identity is 1 again."""
        self._gallery, self._history, self._time = Gallery(), new_history(), math.nan
        self._associator = Associator(self._settings.association, self._video.fps)
        self._rater: LiveRater | None = None
        self._sight: LiveSight | None = None
        if self._filter and self._model and self._model.rates:
            from stpp_jax.point_process import live as rating

            self._rater = rating.LiveRater(self._model, self._video, runtime.device_of(self._device))
        self._choose_cues()

    def _choose_cues(self) -> None:
        self._associator.cues = [self._gallery]
        if self._model and (self._sight or self._settings.cues.blind_names):
            from stpp_jax.cues.costs import cues_of

            seeing = bool(self._sight) and "look" in self._model.weights
            if cues := cues_of(self._model, seeing, self._ground, runtime.device_of(self._device)):
                cues.histories.align(self._associator.tracks)
                self._associator.cues.append(cues)

    def _open_eyes(self) -> None:
        """With the first picture."""
        model = self._opened()
        if not model.sees:
            warnings.warn(BLIND, stacklevel=3)
            return
        from stpp_jax.vision.live import LiveSight

        self._model, self._settings = model, model.settings
        self._sight = LiveSight(model, self._video, runtime.device_of(self._device))
        self._choose_cues()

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
            embeddings: (N, D) appearance vectors, which are compared by their cosine.

        Returns:
            (M, 8): x1, y1, x2, y2, identity, score, class, and the index of the input row. With the filter, the score
            is the chance that the box is good. For a `supervision.Detections`, its tracked rows with `tracker_id`.
        """
        array, associator = detection_array(detections), self._associator
        vectors = None if embeddings is None or not len(array) else embedding_array(embeddings, len(array))
        if vectors is not None:
            self._gallery.check(vectors)
        if frame is not None:
            frame = picture_array(frame, self._video)
            if not self._sight:
                self._open_eyes()
        dt = self._advance_clock(timestamp)
        if self._rater is None and vectors is None and not self._sight and len(associator.cues) == 1:
            pool = associator.room_for(len(array))
            associator.count, tracks = live.plain_step(
                pool, associator.count, associator.scene, self._history, array, self._agnostic, dt
            )
        else:
            tracks = self._full_step(array, dt, vectors, frame)
        if type(detections) is np.ndarray or not is_supervision(detections):
            return tracks
        tracked = detections[tracks[:, 7].astype(int)]
        tracked.tracker_id = tracks[:, 4].astype(int)
        return tracked

    def coasting(self) -> np.ndarray:
        """(L, 8) like `update`, with the index -1: where the objects that were just lost should be by now."""
        seconds, video = float(self._settings.association.coast), self._video
        return live.coasting(self._associator.tracks, seconds, video.width, video.height)

    def _advance_clock(self, timestamp: float | None) -> float:
        """Seconds since the last frame."""
        dt = 1 / self._video.fps
        if timestamp is None:
            self._time += dt
            return dt
        if not math.isfinite(timestamp):
            raise InputError(f"the timestamp must be finite, and not {timestamp}")
        elapsed, self._time = float(timestamp) - self._time, float(timestamp)
        return min(max(elapsed, SHORTEST_STEP), LONGEST_STEP) if elapsed > 0 else dt

    def _full_step(
        self, array: np.ndarray, dt: float, vectors: np.ndarray | None, picture: np.ndarray | None
    ) -> np.ndarray:
        rows, boxes, scores, levels, classes = live.unpack(array, self._history, self._agnostic)
        move = scenery = ratings = None
        looks, trust, sight = np.empty((len(rows), 0)), unrated_trust(levels), None if picture is None else self._sight
        if sight and picture is not None:
            move, scenery, verdicts, looks = sight.glimpse(picture, boxes, levels, dt)
        if self._rater:
            ratings = self._rater.rate(boxes, scores, classes, dt, move, scenery)
        if sight and sight.second:
            sight.second.standards.learn(verdicts, trust_in(ratings, levels), classes)
            ratings = None if ratings is None else sight.second.amended(ratings, verdicts, classes)
        if ratings is not None:
            boxes, trust, kept = cleaned(boxes, trust, ratings, self._settings.process)
            rows, boxes, trust, levels, classes, looks = (x[kept] for x in (rows, boxes, trust, levels, classes, looks))
            scores = trust
        frame = Frame(boxes, trust, levels, classes, dt, NO_COSTS if vectors is None else vectors[rows], looks)
        self._associator.carry(move)
        tracks = self._associator.step(frame)
        if sight and picture is not None:
            sight.spot(self._associator, frame, picture)
        return live.report(tracks, array, rows, boxes, scores)

    def save(self, path: str | Path) -> None:
        """Writes the tracker's state, without the weights, to one file of plain arrays."""
        arguments = {"image_size": self._video[:2], "fps": self._video.fps, "class_agnostic": self._agnostic}
        header = {
            "format": STATE_FORMAT,
            "weights": self._model and self._model.digest,
            "time": self._time,
            "seeing": bool(self._sight),
            "ground": self._ground and [np.asarray(part).tolist() for part in self._ground],
            "arguments": arguments | {"filter": self._filter} | self._settings.flat(),
        }
        arrays = {"history": self._history}
        for part in (self._associator, self._rater, self._sight):
            arrays |= part.arrays() if part else {}
        with replacing(Path(path)) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, header=json.dumps(header), **arrays)

    @classmethod
    def load(cls, path: str | Path, checkpoint: str | Path | Model = "shipped", device: str = "cpu") -> Self:
        """The tracker that was saved to `path`, ready to go on. It needs the same `checkpoint` as before."""
        try:
            with np.load(path, allow_pickle=False) as file:
                arrays = dict(file)
            header = json.loads(str(arrays["header"]))
            readable = header["format"] == STATE_FORMAT
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            readable = False
        if not readable:
            raise InputError(f"{path} is not a tracker that this release of stpp saved")
        ground = header["ground"] and Ground(np.array(header["ground"][0]), *header["ground"][1:])
        if header["weights"] and header["weights"] != runtime.open_model(checkpoint, {}).digest:
            raise InputError(f"{path} was saved with other weights: pass the same checkpoint")
        checkpoint = checkpoint if header["weights"] else "shipped"
        tracker = cls(checkpoint=checkpoint, device=device, calibration=ground, **header["arguments"])
        if header["seeing"]:
            tracker._open_eyes()
        tracker._history, tracker._time = arrays["history"], header["time"]
        for part in (tracker._associator, tracker._rater, tracker._sight):
            if part:
                part.restore(arrays)
        return tracker
