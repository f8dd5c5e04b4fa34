"""The point process of "Spatio-Temporal Point Process for Multiple Object Tracking", with marks.

B is the batch, K the padded number of boxes, H × W the grid, C the channels and E the number of event maps.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from stpp_jax.checkpoints.model import Array, Params
from stpp_jax.layers import MLP, forward
from stpp_jax.point_process import grid
from stpp_jax.point_process.convlstm import Memory, convlstm_step, convolve, patient_bias
from stpp_jax.point_process.likelihood import ACTIVATIONS, TINY, event_probability
from stpp_jax.point_process.ratings import EVENTS, RATING_SIZE
from stpp_jax.settings.process import ProcessSettings
from tracking.table import State

CLOCK_HZ = 30  # the networks read time on a log scale that starts at one tick of this clock
# These bring one layer's output to about unit size for the next.
LOG_UNIT, FEATURE_GAIN, USUAL_LOG_HEIGHT = 3.0, 3.0, -2.0


class Frame(NamedTuple):
    """One frame's input."""

    boxes: Array  # (B, K, 4) as fractions of the image; zeros for padding
    embedding: Array  # (B, K, D) of the marks
    prior: Array  # (B, K, RATING_SIZE): the rating by marks alone
    dt: Array  # (B,) seconds since the last frame
    warp: Array = None  # (B, 3) of the camera since then, as `grid.carry` takes it, if it is known
    image_features: Array = None  # (B, H, W, F) features of the picture, for the image stream
    elsewhere: Array = None  # (B,) bool: an event happened outside the maps, if they show only part of the image


class TeacherForcing(NamedTuple):
    """True events, which the event stream reads in place of the model's own in the clips that are `chosen`."""

    events: Array  # (B, K, 2): noisy, confusing
    chosen: Array  # (B,) bool


class Prediction(NamedTuple):
    intensity: jax.Array  # (B, H, W, E)
    rating: jax.Array  # (B, K, RATING_SIZE)


def first_state(settings: ProcessSettings, batch: int, window: float = 1.0) -> State:
    """Two ConvLSTMs' memories of (B, H, W, C) maps, the (B,) seconds since the last event, and the frames so far.

    The maps span `window` of the grid's sides. The same weights serve maps of any size.
    """
    height, width = (math.ceil(window * cells) for cells in (settings.grid_height, settings.grid_width))
    blank = np.zeros((batch, height, width, settings.channels), np.float32)
    sync, events = ({"hidden": blank, "cell": blank} for _ in range(2))
    return {"sync": sync, "events": events, "silence": np.zeros(batch, np.float32), "frame": np.zeros(batch, np.uint32)}


def events_by_map(events: jax.Array, settings: ProcessSettings) -> jax.Array:
    """(..., 2) chances of being noisy and confusing, as (..., E)."""
    return events if settings.event_maps == 2 else events.max(axis=-1, keepdims=True)


class Filters(nn.Module):
    """The parameters of a 3 × 3 convolution, for the pure functions that use them."""

    inputs: int
    outputs: int
    dtype: Any
    first_bias: Any = nn.initializers.zeros

    @nn.compact
    def __call__(self) -> tuple[jax.Array, jax.Array]:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (3, 3, self.inputs, self.outputs))
        return kernel.astype(self.dtype), self.param("bias", self.first_bias, (self.outputs,))


class PointProcess(nn.Module):
    """Calling it is one step. `dtype` is that of the convolutions."""

    settings: ProcessSettings
    dtype: Any = jnp.float32

    def setup(self) -> None:
        channels, maps = self.settings.channels, self.settings.event_maps
        self.mark_features = nn.Dense(channels - 3)
        self.mask_features = Filters(1, channels, self.dtype)
        self.image_features = nn.Dense(channels, use_bias=False, dtype=self.dtype, kernel_init=nn.initializers.zeros)
        self.merge = [Filters(channels, channels, self.dtype) for _ in range(self.settings.merge_layers)]
        self.memoryless = Filters(channels, channels, self.dtype)
        self.sync_cell = Filters(2 * channels, 4 * channels, self.dtype, patient_bias)
        self.event_features = nn.Dense(channels)
        self.event_cell = Filters(2 * channels, 4 * channels, self.dtype, patient_bias)
        self.evolution = MLP((channels, channels, channels))
        rarity = -2 if self.settings.rating == "ratio" else -3  # of an event within the boxes, and anywhere
        first_intensity = 0.1 if "relu" in self.settings.activation else rarity
        self.readout = nn.Dense(maps, bias_init=nn.initializers.constant(first_intensity))
        self.box_head = MLP((48, RATING_SIZE), quiet=True)

    def __call__(self, state: State, frame: Frame, forcing: TeacherForcing | None = None) -> tuple[State, Prediction]:
        settings = self.settings
        coverage = grid.cover(frame.boxes, *state["sync"]["hidden"].shape[1:3])
        memories = {"sync": state["sync"], "events": state["events"]}
        if frame.warp is not None:
            memories = jax.tree.map(lambda maps: grid.carry(maps, frame.warp), memories)
        memories["sync"] = self.synchronous(memories["sync"], self.encode(coverage, frame))
        state = state | memories | {"silence": jnp.minimum(state["silence"] + frame.dt, settings.longest_silence)}
        features = state["sync"]["hidden"]
        if settings.streams == "sync_async":
            features = jnp.concatenate([features, self.evolve(state["events"]["hidden"], state["silence"])], axis=-1)
        intensity = self.intensity(features)
        if settings.rating == "ratio":  # an event is a pixel of a detection, so there are none elsewhere
            intensity *= detection_mask(coverage) > 0
        if settings.marks == "none":
            rating = self.rate_by_ratio(coverage, intensity, state["frame"])
        else:
            rating = self.rate_by_marks(coverage, frame, features, intensity)
        if settings.streams == "sync_async":
            # Only now do this frame's events enter, so they cannot reach its own intensity.
            state = self.asynchronous(state, coverage, self.events_of(rating, frame, forcing), frame.elsewhere)
        if settings.rating == "ratio" and settings.marks != "none":
            rating = self.rate_by_ratio(coverage, intensity, state["frame"])
        return state | {"frame": state["frame"] + 1}, Prediction(intensity, rating)

    def encode(self, coverage: grid.Coverage, frame: Frame) -> jax.Array:
        """ψ1 of Eq. 7: (B, H, W, C) features of the detection mask or the marks, merged with those of the image."""
        if self.settings.marks == "none":
            boxes = jnp.tanh(self.layer(self.mask_features, detection_mask(coverage)))
        else:  # a box smaller than a cell still leaves a whole cell's worth of trace
            boxes = jnp.tanh(grid.paint(coverage, self.signature(frame) / jnp.clip(coverage.area, 0.1, 1)[..., None]))
        image = 0 if frame.image_features is None else jnp.tanh(self.image_features(frame.image_features) / 2)
        features = boxes + image
        for filters in self.merge:
            features += nn.relu(self.layer(filters, features))
        return features

    def signature(self, frame: Frame) -> jax.Array:
        """(B, K, C): what a box paints on the grid. Its chance of being good and its size are there from the start."""
        good = jax.nn.sigmoid(-frame.prior[..., :1])
        size = (jnp.log(frame.boxes[..., 3:] - frame.boxes[..., 1:2] + 1e-3) - USUAL_LOG_HEIGHT) / 2
        return jnp.concatenate([good, 1 - good, size, self.mark_features(frame.embedding) / 2], axis=-1)

    def layer(self, filters: Filters, maps: jax.Array) -> jax.Array:
        kernel, bias = filters()
        return convolve(maps.astype(self.dtype), kernel) + bias

    def synchronous(self, memory: Memory, features: jax.Array) -> Memory:
        """Eq. 7. The time-independent ablation has a plain convolution in its place."""
        if self.settings.streams == "independent":
            return memory | {"hidden": jnp.tanh(self.layer(self.memoryless, features))}
        return convlstm_step(*self.sync_cell(), memory, features)

    def asynchronous(self, state: State, coverage: grid.Coverage, events: jax.Array, elsewhere: Array) -> State:
        """Eq. 8, from the (B, K, E) events of each box. A frame without an event leaves the stream as it is."""
        features = jnp.tanh(self.event_features(with_time(grid.mask(coverage, events), state["silence"])))
        advance = functools.partial(convlstm_step, *self.event_cell(), state["events"], features)
        happened = (events > self.settings.event_threshold).any(axis=(1, 2))
        if elsewhere is not None:
            happened |= elsewhere
        if len(happened) == 1:  # a single video need not work the cell out at all
            memory = jax.lax.cond(happened[0], advance, lambda: state["events"])
        else:
            choose = functools.partial(jnp.where, happened[:, None, None, None])
            memory = jax.tree.map(choose, advance(), state["events"])
        return state | {"events": memory, "silence": jnp.where(happened, 0.0, state["silence"])}

    def evolve(self, hidden: jax.Array, silence: jax.Array) -> jax.Array:
        """Eq. 9: the event stream's features, carried from the last event to the present."""
        if self.settings.decay == "exponential":
            return hidden * jnp.exp(-silence)[:, None, None, None]
        return self.evolution(with_time(hidden, silence))

    def intensity(self, features: jax.Array) -> jax.Array:
        """Eq. 10: one dense layer over both streams' features is the sum of w^s h^s and w^e ĥ^e."""
        return ACTIVATIONS[self.settings.activation](self.readout(features))

    def rate_by_marks(
        self, coverage: grid.Coverage, frame: Frame, features: jax.Array, intensity: jax.Array
    ) -> jax.Array:
        """The rating by marks, amended by the intensity and the features under the box."""
        pooled = FEATURE_GAIN * grid.pool(coverage, features)
        log_intensity = jnp.log(grid.pool(coverage, intensity) + 1e-3)
        inputs = [frame.prior / LOG_UNIT, self.signature(frame), pooled, log_intensity / LOG_UNIT]
        return frame.prior + self.box_head(jnp.concatenate(inputs, axis=-1))

    def rate_by_ratio(self, coverage: grid.Coverage, intensity: jax.Array, frame_numbers: jax.Array) -> jax.Array:
        """The paper's rating: the share of a box that has events, as a logit, and no correction.

        It takes the intensity to be that of a pixel within a detection, however little of its cell is covered.
        """
        events = event_probability(intensity, self.settings)
        if self.settings.sample_events:
            keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(self.settings.sampling_seed), frame_numbers)
            events = jax.vmap(jax.random.bernoulli)(keys, events).astype(jnp.float32)
        ratio = jnp.pad(grid.pool(coverage, events), ((0, 0), (0, 0), (0, 2 - self.settings.event_maps)))
        logits = jax.scipy.special.logit(jnp.clip(ratio, TINY, 1 - TINY))
        return jnp.pad(logits, ((0, 0), (0, 0), (0, RATING_SIZE - 2)))

    def events_of(self, rating: jax.Array, frame: Frame, forcing: TeacherForcing | None) -> jax.Array:
        """(B, K, E): what the event stream takes to have happened at each box."""
        events = jax.nn.sigmoid(jax.lax.stop_gradient(rating[..., EVENTS]))
        if self.settings.marks == "none":
            events = (events > self.settings.event_threshold).astype(jnp.float32)
        if forcing is not None:
            events = jnp.where(forcing.chosen[:, None, None], forcing.events, events)
        return events_by_map(events, self.settings) * (frame.boxes[..., 2:3] > frame.boxes[..., :1])


def detection_mask(coverage: grid.Coverage) -> jax.Array:
    """(B, H, W, 1): the share of each cell that lies within a box."""
    return grid.mask(coverage, jnp.ones_like(coverage.rows[..., :1]))


def with_time(maps: jax.Array, seconds: jax.Array) -> jax.Array:
    """Adds a channel that holds the (B,) time at every cell."""
    time = jnp.log1p(CLOCK_HZ * seconds)[:, None, None, None] / LOG_UNIT
    return jnp.concatenate([maps, jnp.broadcast_to(time, (*maps.shape[:-1], 1))], axis=-1)


def scan_frames(
    process: PointProcess, params: Params, state: State, frames: Frame, forcing: TeacherForcing | None = None
) -> tuple[State, Prediction]:
    """Steps through frames that are stacked on a first axis, time."""

    # The gradient works the cheap operations out again, which is quicker than stacking their results frame by frame.
    @functools.partial(jax.checkpoint, policy=jax.checkpoint_policies.dots_saveable, prevent_cse=False)
    def step(state: State, inputs: tuple[Frame, TeacherForcing | None]) -> Any:
        return forward(process, params, state, *inputs)

    return jax.lax.scan(step, state, (frames, forcing))
