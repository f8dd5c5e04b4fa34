"""The arrays that travel from stage to stage."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from tracking.errors import InputError
from tracking.geometry.ground import Ground
from tracking.limits import MAX_FPS, MAX_FRAMES, MAX_IMAGE_SIDE, MIN_FPS


class Video(NamedTuple):
    """What is known of the footage. Sizes are in pixels. The last three are not always known.

    Attributes:
        moves: (length, 2) complex a, b: the camera takes the point z = x + iy of the frame before to a z + b.
        scenery: For each frame, (h, w, C) features of the whole picture.
        ground: The calibration of a camera that stands still.
    """

    width: int
    height: int
    fps: float
    length: int
    moves: np.ndarray | None = None
    scenery: tuple[np.ndarray, ...] | None = None
    ground: Ground | None = None

    def move(self, frame: int) -> np.ndarray | None:
        return None if self.moves is None else self.moves[frame]

    def part(self, start: int, stop: int, stride: int = 1) -> Self:
        """Every `stride`-th frame from `start` up to `stop`, as a video of its own."""
        frames, moves = np.arange(start, stop, stride), None
        if self.moves is not None:
            a, b = np.ones(len(frames), complex), np.zeros(len(frames), complex)
            for zoom, shift in (self.moves[frames - back].T for back in reversed(range(min(stride, self.length)))):
                a, b = zoom * a, zoom * b + shift
            moves = np.column_stack([a, b])
        scenery = self.scenery and self.scenery[start:stop:stride]
        return self._replace(fps=self.fps / stride, length=len(frames), moves=moves, scenery=scenery)

    def reversed(self) -> Self:
        """With time running backwards."""
        video = self._replace(scenery=self.scenery and self.scenery[::-1])
        if self.moves is None:
            return video
        a, b = np.roll(self.moves[::-1], 1, axis=0).T
        return video._replace(moves=np.column_stack([1 / a, -b / a]))


def checked_video(image_size: Any, fps: float, length: int = 0) -> Video:
    if np.shape(image_size) != (2,) or not all(1 <= side <= MAX_IMAGE_SIDE for side in image_size):
        raise InputError(f"image_size must be (width, height), each from 1 to {MAX_IMAGE_SIDE:,}, and not {image_size}")
    if not MIN_FPS <= fps <= MAX_FPS:
        raise InputError(f"fps must be from {MIN_FPS} to {MAX_FPS:,}, and not {fps}")
    if length > MAX_FRAMES:
        raise InputError(f"the video has {length:,} frames, and the limit is {MAX_FRAMES:,}")
    return Video(int(image_size[0]), int(image_size[1]), float(fps), length)


@dataclasses.dataclass(frozen=True)
class BoxTable:
    """The boxes of one sequence, a row each: detections, tracks or ground truth. Stages pass it on in frame order.

    Attributes:
        frames: (N,) int, from 0.
        boxes: (N, 4) x1, y1, x2, y2 in pixels.
        scores: (N,), higher for a likelier box.
        ids: (N,) int identities, or -1.
        classes: (N,) int.
        sources: (N,) int: the input row that each box came from, or -1 for a box that was filled in.
        embeddings: (N, D) appearance vectors to compare by their cosine, zero for a box that has none. D may be 0.
    """

    frames: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    ids: np.ndarray
    classes: np.ndarray
    sources: np.ndarray
    embeddings: np.ndarray

    @classmethod
    def of(cls, frames: Any, boxes: Any, scores: Any = 1.0, ids: Any = -1, classes: Any = 0) -> Self:
        """A table in frame order from columns in any order. A scalar stands for a whole column."""
        count = len(frames)
        table = cls(
            frames=np.asarray(frames, np.int64),
            boxes=np.asarray(boxes, np.float64).reshape(count, 4),
            scores=np.full(count, scores, np.float64),
            ids=np.full(count, ids, np.int64),
            classes=np.full(count, classes, np.int64),
            sources=np.arange(count),
            embeddings=np.empty((count, 0), np.float32),
        )
        return table.by_frame()

    @classmethod
    def concatenate(cls, tables: list[Self]) -> Self:
        """The rows of one or more tables, in frame order."""
        columns = zip(*(vars(table).values() for table in tables), strict=True)
        return cls(*map(np.concatenate, columns)).by_frame()

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def replace(self, **columns: np.ndarray) -> Self:
        return dataclasses.replace(self, **columns)

    def followed_by(self, other: Self) -> Self:
        """Its rows and then the other's, whatever their frames."""
        return type(self)(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def without_embeddings(self) -> Self:
        return self.replace(embeddings=np.empty((len(self), 0), np.float32))

    def by_frame(self) -> Self:
        return self[np.argsort(self.frames, kind="stable")]

    def by_identity(self) -> Self:
        """The rows of each identity together, in time order."""
        return self[np.lexsort((self.frames, self.ids))]

    def between(self, start: int, stop: int) -> slice:
        """The rows of the frames from `start` up to, but without, `stop`."""
        return slice(*np.searchsorted(self.frames, [start, stop]))

    def frame_slices(self, length: int) -> Iterator[slice]:
        """The rows of each of `length` frames, empty ones included."""
        starts = np.searchsorted(self.frames, np.arange(length + 1)).tolist()
        return map(slice, starts[:-1], starts[1:])

    def reversed(self, length: int) -> Self:
        """The same boxes with time running backwards: row i becomes row N - 1 - i."""
        flipped = self[np.arange(len(self))[::-1]]
        return flipped.replace(frames=length - 1 - flipped.frames)

    def renumbered(self) -> Self:
        """Identities from 1 without holes, in order of first appearance."""
        _, first, inverse = np.unique(self.ids, return_index=True, return_inverse=True)
        return self.replace(ids=np.argsort(np.argsort(first))[inverse] + 1)
