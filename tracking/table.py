"""What travels from stage to stage: a table of boxes, and what is known of the video."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from tracking.errors import InputError
from tracking.geometry.ground import Ground
from tracking.limits import MAX_FPS, MAX_FRAMES, MAX_IMAGE_SIDE, MIN_FPS

State = dict[str, Any]  # what a stage remembers between frames: a tree of dictionaries, with arrays at its leaves
MANY_ROWS = 1_000_000  # a result of more keeps its whole numbers in 32 bits, which the limits allow


class Video(NamedTuple):
    """What is known of some footage, which may be a single frame. Sizes are in pixels.

    Attributes:
        warps: (length, 2) complex a, b: the camera takes the point z = x + iy of the frame before to a z + b.
        cuts: (length,) bool, wherever there are warps: the frame opens another shot.
        image_features: For each frame, the backbone's (h, w, C) features of the whole picture.
        ground: The calibration of a camera that stands still.
        camera_path: (length, 2) complex a, b: what a still camera would see at z is at a z + b. Linking adds it.
    """

    width: int
    height: int
    fps: float
    length: int
    warps: Any = None
    image_features: Any = None
    ground: Ground | None = None
    camera_path: Any = None
    cuts: Any = None

    def warp(self, frame: int) -> np.ndarray | None:
        return None if self.warps is None else self.warps[frame]

    def part(self, start: int, stop: int, stride: int = 1) -> Self:
        """Every `stride`-th frame from `start` up to `stop`, as a video of its own, which is taken for one shot."""
        frames, warps = np.arange(start, stop, stride), None
        if self.warps is not None:
            a, b = np.ones(len(frames), complex), np.zeros(len(frames), complex)
            for back in reversed(range(min(stride, self.length))):
                zoom, shift = self.warps[frames - back].T
                a, b = zoom * a, zoom * b + shift
            warps = np.column_stack([a, b])
        features = self.image_features and self.image_features[start:stop:stride]
        return self._replace(fps=self.fps / stride, length=len(frames), warps=warps, image_features=features, cuts=None)

    def shots(self) -> list[tuple[int, int]]:
        """The start and stop of each stretch between cuts."""
        cuts = [] if self.cuts is None else (np.flatnonzero(self.cuts[1:]) + 1).tolist()
        return list(itertools.pairwise([0, *cuts, self.length]))

    @classmethod
    def join(cls, parts: tuple[Self, ...]) -> Self:
        """Consecutive parts, whose warps are known, as one video."""
        warps, cuts = np.concatenate([part.warps for part in parts]), np.concatenate([part.cuts for part in parts])
        features = tuple(each for part in parts for each in part.image_features or ())
        return parts[0]._replace(length=len(warps), warps=warps, cuts=cuts, image_features=features or None)

    def reversed(self) -> Self:
        """One shot, with time running backwards."""
        video = self._replace(image_features=self.image_features and self.image_features[::-1], cuts=None)
        if self.warps is None:
            return video
        a, b = np.roll(self.warps[::-1], 1, axis=0).T
        return video._replace(warps=np.column_stack([1 / a, -b / a]))


def checked_video(image_size: Any, fps: float, length: int = 0) -> Video:
    if np.shape(image_size) != (2,) or not all(1 <= side <= MAX_IMAGE_SIDE for side in image_size):
        raise InputError(f"image_size must be (width, height), each from 1 to {MAX_IMAGE_SIDE:,}, and not {image_size}")
    if not MIN_FPS <= fps <= MAX_FPS:
        raise InputError(f"fps must be from {MIN_FPS} to {MAX_FPS:,}, and not {fps}")
    if length > MAX_FRAMES:
        raise InputError(f"the video has {length:,} frames, and the limit is {MAX_FRAMES:,}")
    return Video(int(image_size[0]), int(image_size[1]), float(fps), length)


class BoxTable:
    """Named columns with a row for each box: of detections, tracks or ground truth. Stages pass it on in frame order.

    Every table has the first seven columns, and a stage adds its own. A column is never changed in place.
    """

    frames: np.ndarray  # (N,) int, from 0
    boxes: np.ndarray  # (N, 4) x1, y1, x2, y2 in pixels
    scores: np.ndarray  # (N,) higher for a likelier box. From calibration on, the chance that it is good
    ids: np.ndarray  # (N,) int identities, or -1
    classes: np.ndarray  # (N,) int
    sources: np.ndarray  # (N,) int: the input row that each box came from, or -1 for a box that was filled in
    embeddings: np.ndarray  # (N, D) appearance vectors, the user's or ours; zero for a box without. D may be 0
    # Calibration adds:
    raw_boxes: np.ndarray  # (N, 4) as the detector gave them
    raw_scores: np.ndarray  # (N,) likewise
    normalised: np.ndarray  # (N,) the raw scores' places in their range, from 0 to 1
    levels: np.ndarray  # (N,) the raw scores, or if those do not count at face value, the like from 0 to 1
    # Encoding a picture adds:
    verdicts: np.ndarray  # (N, V) of the second look; zero for a box that it skipped
    # Rating adds:
    causal_ratings: np.ndarray  # (N, R) by the point process, from the past alone
    ratings: np.ndarray  # (N, R) offline, from both sides
    log_intensities: np.ndarray  # (N, 5) of the events in `features.outcomes.TRUTHS`, at the box; NaN where unknown
    confusion: np.ndarray  # (N,) the chance that a box swaps an identity
    # Association adds:
    serials: np.ndarray  # (N,) int: the track that took the box, or -1
    margins: np.ndarray  # (N,) by how much that match beat its best rival, in log odds
    # Linking adds:
    whitened: np.ndarray  # (N, D) the trained head's embeddings, in the metric that this video's own tracks give
    link_chances: np.ndarray  # (N,) of the link that leads to the box, or 1
    # Polish adds:
    bridging: np.ndarray  # (N,) bool: the box fills a short gap between sure ones
    # Reading labels adds:
    true_classes: np.ndarray  # (N,) int: as the file has them, while `classes` says whether a box counts
    # Training adds:
    confusing: np.ndarray  # (N,) bool: a tracker without the filter swaps an identity at this box
    true_events: np.ndarray  # (N, 5) bool: which of the events in `log_intensities` happen at this box
    true_ids: np.ndarray  # (N,) int: who it is, or -1

    def __init__(self, columns: dict[str, np.ndarray]) -> None:
        self.__dict__ = columns

    @classmethod
    def of(cls, frames: Any, boxes: Any, scores: Any = 1.0, ids: Any = -1, classes: Any = 0) -> Self:
        """A table in frame order from columns in any order. A scalar stands for a whole column."""
        count = len(frames)
        columns: dict[str, np.ndarray] = {
            "frames": np.asarray(frames, np.int64),
            "boxes": np.asarray(boxes, np.float64).reshape(count, 4),
            "scores": np.full(count, scores, np.float64),
            "ids": np.full(count, ids, np.int64),
            "classes": np.full(count, classes, np.int64),
            "sources": np.arange(count),
            "embeddings": np.empty((count, 0), np.float32),
        }
        return cls(columns).by_frame()

    @classmethod
    def concatenate(cls, tables: Iterable[Self]) -> Self:
        """The rows of one or more tables, in frame order, with the columns that they all have."""
        parts = [vars(table) for table in tables]
        shared = (name for name in parts[0] if all(name in part for part in parts))
        return cls({name: np.concatenate([part[name] for part in parts]) for name in shared}).by_frame()

    @classmethod
    def gathered(cls, parts: Iterable[Self], expected: int) -> Self:
        """Tables that follow each other in time, as one bare table, with no row held twice.

        Room is set aside for twice the `expected` rows, which costs nothing until it is used.
        """
        whole, columns, count = np.int32 if expected > MANY_ROWS else np.int64, {}, 0
        for name, blank in vars(cls.of([], [])).items():
            columns[name] = np.empty(
                (2 * expected, *blank.shape[1:]), whole if blank.dtype == np.int64 else blank.dtype
            )
        for part in parts:
            start, count = count, count + len(part)
            for name, rows in vars(part.bare()).items():
                if count > len(columns[name]):
                    columns[name].resize((count, *rows.shape[1:]), refcheck=False)
                columns[name][start:count] = rows
        return cls(columns)[:count]

    def __len__(self) -> int:
        return len(self.frames)

    def __contains__(self, column: str) -> bool:
        return column in self.__dict__

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        if isinstance(rows, np.ndarray) and rows.dtype.kind == "i":  # `take` is several times quicker for boxes
            return type(self)({name: column.take(rows, axis=0) for name, column in self.__dict__.items()})
        return type(self)({name: column[rows] for name, column in self.__dict__.items()})

    def where(self, mask: np.ndarray) -> Self:
        """The rows where the (N,) mask holds. If it holds for all, nothing is copied."""
        rows = mask.nonzero()[0]
        return self if len(rows) == len(mask) else self[rows]

    def replace(self, **columns: np.ndarray) -> Self:
        """With these columns changed or added."""
        return type(self)(self.__dict__ | columns)

    def without(self, *columns: str) -> Self:
        kept = self.__dict__.copy()
        for name in columns:
            kept.pop(name, None)
        return type(self)(kept)

    def bare(self) -> Self:
        """Only what a result needs: none of the stages' columns, and no embeddings."""
        kept = {name: self.__dict__[name] for name in ("frames", "boxes", "scores", "ids", "classes", "sources")}
        return type(self)(kept | {"embeddings": np.empty((len(self), 0), np.float32)})

    def by_frame(self) -> Self:
        return self[np.argsort(self.frames, kind="stable")]

    def between(self, start: int, stop: int) -> slice:
        """The rows of the frames from `start` up to, but without, `stop`."""
        return slice(*self.frames.searchsorted((start, stop)).tolist())

    def frame_slices(self, length: int) -> Iterator[slice]:
        """The rows of each of `length` frames, empty ones included."""
        starts = self.frames.searchsorted(np.arange(length + 1)).tolist()
        return map(slice, starts[:-1], starts[1:])

    def reversed(self, length: int) -> Self:
        """The same boxes with time running backwards: row i becomes row N - 1 - i."""
        flipped = self[np.arange(len(self))[::-1]]  # a copy, since compiled code takes contiguous arrays
        return flipped.replace(frames=length - 1 - flipped.frames)

    def renumbered(self) -> Self:
        """Identities from 1 without holes, in order of first appearance."""
        _, first, inverse = np.unique(self.ids, return_index=True, return_inverse=True)
        return self.replace(ids=np.argsort(np.argsort(first))[inverse] + 1)
