"""Training the point process by truncated backpropagation through time.

Each lane of the batch plays a run of consecutive clips and keeps its state from one to the next, so the streams learn
in the states that they reach in use.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from stpp_jax.checkpoints.model import Array, Model, Params
from stpp_jax.networks.batching import frame_slots, scattered
from stpp_jax.point_process import grid
from stpp_jax.point_process.likelihood import map_loss
from stpp_jax.point_process.network import Frame, PointProcess, TeacherForcing, events_by_map, first_state, scan_frames
from stpp_jax.point_process.passes import embed_marks, unit_boxes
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


class Clip(NamedTuple):
    """T frames of K padded boxes. A batch has a further first axis."""

    boxes: Array  # (T, K, 4) as fractions of the image
    marks: Array  # (T, K, F)
    noise: Array  # (T, 1, F) for the standardised marks
    labels: Labels  # (T, K, ...)
    dt: Array  # (T,) seconds
    forced: Array  # (T,) bool: the event stream reads the labels
    fresh: Array  # () bool: a run starts here
    image_features: Array  # (T, H, W, F) for the image stream, zero in a sequence without frames; or None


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

    def __call__(self, step: int) -> Clip:
        clips = [self.clip(step, lane) for lane in range(self.settings.batch_size)]
        return jax.tree.map(lambda *parts: np.stack(parts), *clips)

    def clip(self, step: int, lane: int) -> Clip:
        settings, length = self.settings, self.settings.clip_length
        run, position = divmod(step + lane, CLIPS_PER_RUN)
        rng = np.random.default_rng([settings.seed, lane, run])
        excerpt, marks, labels = self.excerpts[rng.integers(len(self.excerpts))]
        video, detections = excerpt.video, excerpt.detections
        start = int(rng.integers(max(video.length - CLIPS_PER_RUN * length, 0) + 1)) + position * length
        span = detections.between(start, start + length)
        rows = np.arange(span.start, span.stop)
        # The rare frame that has too many boxes loses its weakest.
        rows = rows[np.lexsort((-detections.scores[rows], detections.frames[rows]))]
        rows = rows[frame_slots(detections.frames[rows]) < self.capacity]
        where = detections.frames[rows] - start, frame_slots(detections.frames[rows])

        def lay_out(array: np.ndarray) -> np.ndarray:
            return scattered(array, where, (length, self.capacity))

        # One shift for the whole run: the streams would only average fresh noise away.
        shift = settings.mark_noise / 2 * rng.standard_normal((1, marks.shape[1]), np.float32)
        return Clip(
            boxes=lay_out(unit_boxes(detections.boxes[rows], video.width, video.height)),
            marks=lay_out(marks[rows]),
            noise=np.tile(shift, (length, 1, 1)),
            labels=Labels(*(lay_out(column[rows]) for column in labels)),
            dt=np.full(length, 1 / video.fps, np.float32),
            forced=np.full(length, rng.random() < settings.label_share),
            fresh=np.array(position == 0),
            image_features=None if self.blank is None else self.image_features(video.image_features or (), start),
        )

    def image_features(self, features: tuple[np.ndarray, ...], start: int) -> np.ndarray:
        frames = range(start, start + self.settings.clip_length)
        return np.stack([features[frame] if frame < len(features) else self.blank for frame in frames])


def event_maps(boxes: jax.Array, labels: Labels, settings: ProcessSettings) -> tuple[jax.Array, jax.Array]:
    """From (B, K, ...) boxes and labels: the (B, H, W, E) true events, and each cell's weight, low on distractors."""
    coverage = grid.cover(boxes, settings.grid_height, settings.grid_width)
    on_distractor = 1 - labels.weight[..., None]
    maps = grid.mask(coverage, jnp.concatenate([events_by_map(labels.events, settings), on_distractor], axis=-1))
    return maps[..., :-1], 1 - maps[..., -1:]


def _frames(clips: Clip, model: Model) -> Frame:
    """What needs no state is worked out for all frames at once, outside the scan."""
    architecture, params = model.architectures.get("marks"), model.weights.get("marks")
    embedding, prior = embed_marks(architecture, params, clips.marks, clips.noise)
    return Frame(clips.boxes, embedding, prior, clips.dt, image_features=clips.image_features)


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
    events, weight = jax.vmap(lambda boxes, labels: event_maps(boxes, labels, settings))(clips.boxes, clips.labels)
    loss = (weight * map_loss(prediction.intensity, events, settings)).sum(axis=-1).mean()
    if settings.marks != "none":
        loss += answer_loss(prediction.rating, clips.labels).sum(axis=-1).mean() / USUAL_BOXES
    return loss, state


def process_task(model: Model, clips: Clips) -> Task:
    """`model` supplies the settings and the mark network, which stays frozen."""
    training = model.settings.training
    state = first_state(model.settings.process, training.batch_size)

    @jax.jit
    def initialise(batch: Clip) -> Params:
        frame = jax.tree.map(lambda x: x[0], _frames(_time_first(batch), model))
        return _process(model.settings).init(jax.random.key(training.seed), state, frame)

    def loss(params: Params, state: State, batch: Clip) -> tuple[jax.Array, State]:
        return clip_loss(model, params, state, batch)

    lanes = training.batch_size // jax.device_count()
    pieces = lanes // 2 if jax.default_backend() == "cpu" and lanes % 2 == 0 else 1
    return Task(initialise(clips(0)), in_pieces(loss, pieces), clips, training.process_steps, state)
