"""The offline tracker and the filter, one call each."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stpp_jax import runtime
from stpp_jax.checkpoints.model import BLIND, Model
from stpp_jax.inputs import detection_array, embedding_array, picture_array
from tracking.association.live import usable_rows
from tracking.errors import InputError
from tracking.io.footage import Frames
from tracking.table import BoxTable, Video, checked_video

Footage = str | Path | Iterable[np.ndarray]


def track(
    detections: Iterable[Any],
    image_size: tuple[int, int],
    fps: float = 30,
    *,
    filter: bool = True,
    checkpoint: str | Path | Model = "shipped",
    class_agnostic: bool = False,
    frames: Footage | None = None,
    embeddings: Iterable[Any] | None = None,
    **options: Any,
) -> list[np.ndarray]:
    """Tracks a whole video, looking both ways in time.

    Args:
        detections: For each frame, anything that `Tracker.update` takes.
        frames: A video file, a folder of numbered images, or the BGR pictures in turn, which are read once.
        embeddings: For each frame, (N, D) appearance vectors. The other arguments are those of `Tracker`.

    Returns:
        For each frame, (M, 8) as from `Tracker.update`. The score is the chance that the box is right. A box that
        was filled in has the index -1.
    """
    model, given = runtime.open_model(checkpoint, options), _Detections(detections)
    from stpp_jax import pipeline

    table = given.table.replace(classes=0 * given.table.classes) if class_agnostic else given.table
    table = table if embeddings is None else table.replace(embeddings=given.vectors(embeddings))
    video = checked_video(image_size, fps, given.length)
    with runtime.on_the_cpu():
        tracks = pipeline.track(model, table, video, filter, _pictures(frames, video, model))
    classes = given.classes_of(tracks) if class_agnostic else tracks.classes
    return given.split(tracks, [tracks.ids, tracks.scores, classes])


def filter_detections(
    detections: Iterable[Any],
    image_size: tuple[int, int],
    fps: float = 30,
    *,
    checkpoint: str | Path | Model = "shipped",
    frames: Footage | None = None,
    **options: Any,
) -> list[np.ndarray]:
    """Cleans a whole video's detections for any other tracker. The arguments are those of `track`.

    Returns:
        For each frame, (M, 7): the corrected x1, y1, x2, y2, a score from 0 to 1, the class, and the index of the
        input row.
    """
    model, given = runtime.open_model(checkpoint, options), _Detections(detections)
    from stpp_jax import pipeline

    video = checked_video(image_size, fps, given.length)
    with runtime.on_the_cpu():
        cleaned = pipeline.filter_detections(model, given.table, video, _pictures(frames, video, model))
    return given.split(cleaned, [cleaned.scores, cleaned.classes])


def _pictures(frames: Footage | None, video: Video, model: Model) -> Callable | None:
    if frames is None:
        return None
    if not model.sees:
        warnings.warn(BLIND, stacklevel=3)
    if isinstance(frames, str | Path):
        return Frames(Path(frames), video).read

    def read(wanted: Iterable[int]) -> Iterator[np.ndarray]:
        numbered = enumerate(frames)
        for frame in wanted:
            if (picture := next((each for number, each in numbered if number == frame), None)) is None:
                raise InputError(
                    f"there are {video.length:,} frames of detections, but no picture for frame {frame + 1:,}"
                )
            yield picture_array(picture, video)
        if (count := next((number for number, _ in numbered if number >= video.length), None)) is not None:
            raise InputError(f"there are {count:,} frames of detections, and more pictures than that")

    return read


class _Detections:
    """Between a list of frames and one table, whose `sources` count the rows of all frames in turn."""

    def __init__(self, detections: Iterable[Any]) -> None:
        frames = [detection_array(frame) for frame in detections]
        self.length, self.counts = len(frames), np.array([len(frame) for frame in frames], int)
        self.starts = np.cumsum(self.counts) - self.counts
        self.rows = np.zeros((self.counts.sum(), 6))
        for start, frame in zip(self.starts, frames, strict=True):
            self.rows[start : start + len(frame), : frame.shape[1]] = frame
        good = usable_rows(self.rows)
        numbers, rows = np.repeat(np.arange(self.length), self.counts)[good], self.rows[good]
        self.table = BoxTable.of(numbers, rows[:, :4], rows[:, 4], classes=rows[:, 5]).replace(sources=good)

    def vectors(self, embeddings: Iterable[Any]) -> np.ndarray:
        """(N, D) for the rows of `table`."""
        embeddings = list(embeddings)
        if len(embeddings) != self.length:
            raise InputError(f"there are {self.length} frames of detections and {len(embeddings)} of embeddings")
        arrays = [embedding_array(frame, count) for frame, count in zip(embeddings, self.counts, strict=True) if count]
        return np.concatenate(arrays)[self.table.sources] if arrays else self.table.embeddings

    def classes_of(self, tracks: BoxTable) -> np.ndarray:
        """Each box's own class. One that was filled in takes the class of its track's first detection."""
        classes, detected = self.rows[tracks.sources, 5], tracks.sources >= 0
        first = np.zeros(tracks.ids.max(initial=0) + 1)
        first[tracks.ids[detected][::-1]] = classes[detected][::-1]
        return np.where(detected, classes, first[tracks.ids])

    def split(self, table: BoxTable, columns: list[np.ndarray]) -> list[np.ndarray]:
        index = np.where(table.sources >= 0, table.sources - self.starts[table.frames], -1)
        rows = np.column_stack([table.boxes, *columns, index])
        return [rows[frame] for frame in table.frame_slices(self.length)]
