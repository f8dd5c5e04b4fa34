"""Training the point process by truncated backpropagation through time.

Each lane of the batch plays a run of consecutive clips and keeps its state from one to the next, so the streams learn
in the states that they reach in use.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from stpp_jax.checkpoints.model import Array, Model, Params
from stpp_jax.networks.batching import frame_slots, scattered
from stpp_jax.point_process import grid
from stpp_jax.point_process.likelihood import map_loss
from stpp_jax.point_process.network import (
    Frame,
    PointProcess,
    Prediction,
    TeacherForcing,
    events_by_map,
    first_state,
    scan_frames,
)
from stpp_jax.point_process.scans import embed_marks, unit_boxes
from stpp_jax.settings import Settings
from stpp_jax.settings.process import ProcessSettings
from stpp_jax.settings.training import TrainingSettings
from stpp_jax.training.examples import Example
from stpp_jax.training.labels import Labels
from stpp_jax.training.loop import Task, in_pieces
from stpp_jax.training.scorer_task import answer_loss
from tracking.table import State

CLIPS_PER_RUN = 8
CAPACITY_STEP, WHOLE_FRAMES = 8, 0.95  # that share of the frames keep all their boxes
USUAL_BOXES = 16  # weighs the boxes' loss against the map's
LEAST_AREA = 0.3  # cells
WIDEST_ZOOM = 2.0  # a window's objects are up to so many times smaller than they were filmed
OFF_CENTRE = 0.15  # of a window's sides: how far its chosen box may lie from its middle
ELSEWHERE_CHANCES = (-0.3, 2.0)  # a run's lies between these: most have an event in every frame, and some in none
CACHED_CELLS = 1400  # of all the maps of a piece of the batch: so many stay in a CPU's cache


class Clip(NamedTuple):
    """T frames of K padded boxes. A batch has a further first axis."""

    boxes: Array  # (T, K, 4) as fractions of the image
    marks: Array  # (T, K, F)
    noise: Array  # (T, 1, F) for the standardised marks
    labels: Labels  # (T, K, ...)
    dt: Array  # (T,) seconds
    forced: Array  # (T,) bool: the event stream reads the labels
    elsewhere: Array  # (T,) bool: the event stream takes it that an event happened outside the view
    fresh: Array  # () bool: a run starts here
    image_features: Array  # (T, H, W, F) for the image stream, zero in a sequence without frames; or None


class View(NamedTuple):
    """The part of the image that a clip shows, as fractions of the image. It may reach outside it."""

    corner: np.ndarray  # (2,) x, y
    side: float

    def boxes(self, boxes: np.ndarray) -> np.ndarray:
        """(N, 4) from fractions of the image to fractions of the view."""
        return (boxes - np.tile(self.corner, 2)) / self.side

    def cells(self, maps: list[np.ndarray], window: float) -> np.ndarray:
        """(T, h, w, F) from (H, W, F) maps of the image: the nearest cell to each of a grid `window` times as wide."""

        def along(start: float, cells: int) -> np.ndarray:
            count = math.ceil(window * cells)
            return ((start + self.side * (np.arange(count) + 0.5) / count) * cells).astype(int).clip(0, cells - 1)

        rows, columns = map(along, self.corner[::-1], maps[0].shape[:2])
        return np.stack([each[rows[:, None], columns] for each in maps])


WHOLE_IMAGE = View(np.zeros(2), 1.0)


def random_view(rng: np.random.Generator, excerpt: Example, frame: int, window: float) -> View:
    """Around a box of `frame` or the next that has any. Most of an image is empty, and would teach nothing."""
    detections, video = excerpt.detections, excerpt.video
    frame = detections.frames[min(int(detections.frames.searchsorted(frame)), len(detections) - 1)]
    rows = detections.between(frame, frame + 1)
    box = unit_boxes(detections.boxes[rng.integers(rows.start, rows.stop)], video.width, video.height)
    side = window * WIDEST_ZOOM ** rng.random()
    return View((box[:2] + box[2:]) / 2 - side * (0.5 + rng.uniform(-OFF_CENTRE, OFF_CENTRE, 2)), side)


class Clips:
    """Cuts batches of clips from marked and labelled excerpts."""

    def __init__(
        self, excerpts: list[Example], marks: list[np.ndarray], labels: list[Labels], settings: TrainingSettings
    ) -> None:
        self.excerpts, self.settings = list(zip(excerpts, marks, labels, strict=True)), settings
        counts = np.concatenate([np.bincount(excerpt.detections.frames) for excerpt in excerpts])
        filmed = (excerpt.video.image_features for excerpt in excerpts if excerpt.video.image_features)
        self.blank: Array = next((0 * features[0] for features in filmed), None)
        self.capacity = CAPACITY_STEP * int(np.quantile(counts, WHOLE_FRAMES) // CAPACITY_STEP + 1)
        self.run = functools.lru_cache(2 * settings.batch_size)(self._run)

    def __call__(self, step: int, window: float = 1.0) -> Clip:
        """Each clip shows `window` of the image's sides."""
        length, runs, positions = self.settings.clip_length, [], []
        for lane in range(self.settings.batch_size):
            number, position = divmod(step + lane, CLIPS_PER_RUN)
            runs.append(self.run(lane, number, window))
            positions.append(position)

        def cut(*columns: np.ndarray) -> np.ndarray:
            return np.stack(
                [column[k * length : (k + 1) * length] for column, k in zip(columns, positions, strict=True)]
            )

        return jax.tree.map(cut, *runs)._replace(fresh=np.array(positions) == 0)

    def _run(self, lane: int, number: int, window: float) -> Clip:
        """All the clips of one run, as one."""
        settings, length = self.settings, CLIPS_PER_RUN * self.settings.clip_length
        rng = np.random.default_rng([settings.seed, lane, number])
        # Taken in turn, the excerpts give each batch the same blend of sequences, and so a steady rate of events.
        excerpt, marks, labels = self.excerpts[(number * settings.batch_size + lane) % len(self.excerpts)]
        video, detections = excerpt.video, excerpt.detections
        start = int(rng.integers(max(video.length - length, 0) + 1))
        view = random_view(rng, excerpt, start + length // 2, window) if window < 1 else WHOLE_IMAGE
        span = detections.between(start, start + length)
        boxes = view.boxes(unit_boxes(detections.boxes[span], video.width, video.height))
        rows = span.start + np.flatnonzero(((boxes[:, :2] < 1) & (boxes[:, 2:] > 0)).all(axis=1))
        # The rare frame that has too many boxes loses its weakest.
        rows = rows[np.lexsort((-detections.scores[rows], detections.frames[rows]))]
        rows = rows[frame_slots(detections.frames[rows]) < self.capacity]
        where = detections.frames[rows] - start, frame_slots(detections.frames[rows])

        def lay_out(array: np.ndarray) -> np.ndarray:
            return scattered(array, where, (length, self.capacity))

        image_features = None
        if self.blank is not None:
            pictures = list(video.image_features or ())[start : start + length]
            pictures += [self.blank] * (length - len(pictures))
            image_features = view.cells(pictures, window)
        # One shift for the whole run: the streams would only average fresh noise away.
        shift = settings.mark_noise / 2 * rng.standard_normal((1, marks.shape[1]), np.float32)
        return Clip(
            boxes=lay_out(boxes[rows - span.start]),
            marks=lay_out(marks[rows]),
            noise=np.tile(shift, (length, 1, 1)),
            labels=Labels(*(lay_out(column[rows]) for column in labels)),
            dt=np.full(length, 1 / video.fps, np.float32),
            forced=np.full(length, rng.random() < settings.label_share),
            # Or else a short silence would tell that the events are near, which it does not in a whole image.
            elsewhere=(window < 1) & (rng.random(length) < rng.uniform(*ELSEWHERE_CHANCES)),
            fresh=None,
            image_features=image_features,
        )


def event_maps(coverage: grid.Coverage, labels: Labels, settings: ProcessSettings) -> tuple[jax.Array, jax.Array]:
    """From (B, K, ...) labels: the (B, H, W, E) share of each cell that has events, and its weight in the loss."""
    on_distractor = 1 - labels.weight[..., None]
    maps = grid.mask(coverage, jnp.concatenate([events_by_map(labels.events, settings), on_distractor], axis=-1))
    return maps[..., :-1], (1 - maps[..., -1:]) / math.prod(maps.shape[1:3])


def event_maps_within_boxes(
    coverage: grid.Coverage, areas: jax.Array, labels: Labels, settings: ProcessSettings
) -> tuple[jax.Array, jax.Array]:
    """The same for the ratio rule: the share is of the cell's detected part, and an empty cell has no weight.

    Each box has one vote, which it spreads over its (B, K) area in cells. A small box so counts as much as a large one.
    """
    votes = (labels.weight / areas.clip(min=LEAST_AREA) / USUAL_BOXES)[..., None]
    maps = grid.paint(coverage, jnp.concatenate([votes * events_by_map(labels.events, settings), votes], axis=-1))
    return maps[..., :-1] / maps[..., -1:].clip(min=1e-12), maps[..., -1:]


def _frame_loss(prediction: Prediction, boxes: jax.Array, labels: Labels, settings: ProcessSettings) -> jax.Array:
    """(B,)."""
    height, width = prediction.intensity.shape[1:3]
    coverage = grid.cover(boxes, height, width)
    if settings.rating == "ratio":
        areas = (boxes[..., 2:] - boxes[..., :2]).prod(axis=-1) * height * width
        events, weight = event_maps_within_boxes(coverage, areas, labels, settings)
    else:
        events, weight = event_maps(coverage, labels, settings)
    loss = (weight * map_loss(prediction.intensity, events, settings)).sum(axis=(1, 2, 3))
    if settings.marks != "none":
        loss += answer_loss(prediction.rating, labels).sum(axis=-1) / USUAL_BOXES
    return loss


def _frames(clips: Clip, model: Model) -> Frame:
    """What needs no state is worked out for all frames at once, outside the scan."""
    architecture, params = model.architectures.get("marks"), model.weights.get("marks")
    embedding, prior = embed_marks(architecture, params, clips.marks, clips.noise)
    return Frame(
        clips.boxes, embedding, prior, clips.dt, image_features=clips.image_features, elsewhere=clips.elsewhere
    )


def _time_first(clips: Clip) -> Clip:
    return jax.tree.map(lambda x: x.swapaxes(0, 1) if x.ndim > 1 else x, clips)


def _process(settings: Settings) -> PointProcess:
    return PointProcess(settings.process, jnp.bfloat16 if settings.training.bfloat16 else jnp.float32)


def clip_loss(model: Model, params: Params, state: State, clips: Clip) -> tuple[jax.Array, State]:
    """The mean loss of a batch of clips, and the state that they end in."""
    settings, clips = model.settings.process, _time_first(clips)
    state = jax.tree.map(lambda x: jnp.where(clips.fresh.reshape(-1, *[1] * (x.ndim - 1)), 0, x), state)
    frames, forcing = _frames(clips, model), TeacherForcing(clips.labels.events, clips.forced)
    state, prediction = scan_frames(_process(model.settings), params, state, frames, forcing)
    losses = jax.vmap(functools.partial(_frame_loss, settings=settings))(prediction, clips.boxes, clips.labels)
    return losses.mean(), state


def process_task(model: Model, clips: Clips) -> Task:
    """`model` supplies the settings and the mark network, which stays frozen."""
    training, window = model.settings.training, model.settings.process.window
    state = first_state(model.settings.process, training.batch_size, window)
    batch = functools.partial(clips, window=window)

    @jax.jit
    def initialise(batch: Clip) -> Params:
        frame = jax.tree.map(lambda x: x[0], _frames(_time_first(batch), model))
        return _process(model.settings).init(jax.random.key(training.seed), state, frame)

    def loss(params: Params, state: State, batch: Clip) -> tuple[jax.Array, State]:
        return clip_loss(model, params, state, batch)

    lanes, cells = training.batch_size // jax.device_count(), math.prod(state["sync"]["hidden"].shape[1:3])
    together = max(count for count in range(1, max(CACHED_CELLS // cells, 1) + 1) if lanes % count == 0)
    pieces = lanes // together if jax.default_backend() == "cpu" else 1
    return Task(initialise(batch(0)), in_pieces(loss, pieces), batch, training.process_steps, state)
