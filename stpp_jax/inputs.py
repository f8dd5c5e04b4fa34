"""Checking what users hand to the Python interface."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stpp_jax.checkpoints.model import Model
from tracking.association.live import usable_rows
from tracking.association.metric import unit
from tracking.errors import InputError
from tracking.geometry.ground import Ground
from tracking.io.calibration import read_calibration
from tracking.io.footage import Frames, Pictures
from tracking.limits import MAX_BOXES_PER_FRAME
from tracking.spacing import Spacing
from tracking.table import BoxTable, Video

Footage = str | Path | Iterable[np.ndarray]


def is_supervision(detections: Any) -> bool:
    return hasattr(detections, "tracker_id")


def detection_array(detections: Any) -> np.ndarray:
    """(N, 5) or (N, 6) float64, from an array, a list, None or a `supervision.Detections`."""
    if type(detections) is not np.ndarray:
        if is_supervision(detections):
            scores = np.ones(len(detections)) if detections.confidence is None else detections.confidence
            classes = np.zeros(len(detections)) if detections.class_id is None else detections.class_id
            detections = np.column_stack([detections.xyxy, scores, classes])
        elif detections is None:
            detections = ()
    array = np.ascontiguousarray(detections, np.float64)
    if not array.flags.behaved:  # Numba would compile anew for an array that is read-only
        array = array.copy()
    if array.ndim != 2 or not 5 <= array.shape[1] <= 6:
        if array.size:
            raise InputError(
                f"detections must be (N, 5) or (N, 6): x1, y1, x2, y2, score[, class], and not {array.shape}"
            )
        return np.empty((0, 5))
    if len(array) > MAX_BOXES_PER_FRAME:
        raise InputError(f"a frame has {len(array):,} boxes, and the limit is {MAX_BOXES_PER_FRAME:,}")
    return array


def embedding_array(embeddings: Any, count: int) -> np.ndarray:
    """(count, D), of length 1."""
    array = np.asarray(embeddings, np.float64)
    if array.ndim != 2 or len(array) != count or not array.size:
        raise InputError(
            f"embeddings must have a row for each of the {count} detections, and not the shape {array.shape}"
        )
    return unit(array)


def picture_array(frame: Any, video: Video) -> np.ndarray:
    picture, shape = np.ascontiguousarray(frame), (video.height, video.width, 3)
    if picture.shape != shape or picture.dtype != np.uint8:
        raise InputError(f"a frame must be BGR uint8 of the shape {shape}, and not {picture.dtype} {picture.shape}")
    return picture


def ground_of(calibration: str | Path | Ground | None, video: Video) -> Ground | None:
    return read_calibration(Path(calibration), video[:2]) if isinstance(calibration, str | Path) else calibration


def can_see(model: Model) -> bool:
    """For pictures that have been given. It warns if they are of no use."""
    if not model.sees:
        warnings.warn("the checkpoint has no use for pictures, so the frames are ignored", stacklevel=3)
    return model.sees


def picture_reader(frames: Footage | None, video: Video, model: Model) -> Pictures | None:
    if frames is None or not can_see(model):
        return None
    if isinstance(frames, str | Path):
        return Frames(Path(frames), video).read

    def read(wanted: Iterable[int]) -> Iterator[np.ndarray]:
        numbered, given = enumerate(frames), f"there are {video.length:,} frames of detections"
        for frame in wanted:
            if (picture := next((each for number, each in numbered if number == frame), None)) is None:
                raise InputError(f"{given}, but no picture for frame {frame + 1:,}")
            yield picture_array(picture, video)
        if any(number >= video.length for number, _ in numbered):
            raise InputError(f"{given}, and more pictures than that")

    return read


class ListedDetections:
    """Between a list of frames and one table, whose `sources` count the rows of all frames in turn."""

    def __init__(self, detections: Iterable[Any], embeddings: Iterable[Any] | None = None) -> None:
        frames = [detection_array(frame) for frame in detections]
        self.spacing = Spacing(np.arange(len(frames)))
        self.counts = np.array([len(frame) for frame in frames], int)
        self.starts = np.cumsum(self.counts) - self.counts
        joined = np.zeros((self.counts.sum(), 6))
        for start, frame in zip(self.starts, frames, strict=True):
            joined[start : start + len(frame), : frame.shape[1]] = frame
        good = usable_rows(joined)
        numbers, rows = np.repeat(self.spacing.places, self.counts)[good], joined[good]
        self.table = BoxTable.of(numbers, rows[:, :4], rows[:, 4], classes=rows[:, 5]).replace(sources=good)
        if embeddings is not None and len(good):
            self.table = self.table.replace(embeddings=self._joined(list(embeddings))[good])

    def space_out(self, timestamps: Iterable[float], fps: float) -> None:
        """Leaves room for the frames that were dropped. A frame whose time runs backwards counts as the next one."""
        seconds = np.fromiter(timestamps, float)
        if len(seconds) != len(self.counts) or not np.isfinite(seconds).all():
            raise InputError(f"timestamps must be {len(self.counts):,} finite numbers, one for each frame")
        self.spacing = Spacing.of(seconds, fps)
        self.table = self.spacing.spread(self.table)

    def pictures(self, frames: Footage | None, video: Video, model: Model) -> Pictures | None:
        read = picture_reader(frames, video._replace(length=len(self.counts)), model)
        return read and self.spacing.pictures(read)

    def _joined(self, embeddings: list[Any]) -> np.ndarray:
        if len(embeddings) != len(self.counts):
            raise InputError(f"there are {len(self.counts)} frames of detections and {len(embeddings)} of embeddings")
        arrays = [embedding_array(frame, count) for frame, count in zip(embeddings, self.counts, strict=True) if count]
        if len(sizes := {array.shape[1] for array in arrays}) > 1:
            raise InputError(f"some embeddings have {min(sizes)} values each, and others {max(sizes)}")
        return np.concatenate(arrays, dtype=np.float32)

    def split(self, table: BoxTable, columns: list[np.ndarray]) -> list[np.ndarray]:
        """For each frame: the boxes, those columns, and the index of the input row."""
        starts = self.starts[self.spacing.places.searchsorted(table.frames)]
        index = np.where(table.sources >= 0, table.sources - starts, -1)
        rows = np.column_stack([table.boxes, *columns, index])
        return [rows[table.between(frame, frame + 1)] for frame in self.spacing.places.tolist()]
