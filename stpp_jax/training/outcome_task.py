"""Training the point process over outcomes. All excerpts lie on one tape, which each lane of the batch plays on."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from stpp_jax.checkpoints.model import Array, Params
from stpp_jax.point_process import outcomes
from stpp_jax.settings import Settings
from stpp_jax.settings.process import ProcessSettings
from stpp_jax.training.examples import Example
from stpp_jax.training.labels import Labels, true_events
from stpp_jax.training.loop import Task, in_pieces
from tracking.features.marks import mark, mark_names
from tracking.features.outcomes import BOXES, PRESENCE, TRUTHS, cells_of
from tracking.table import State
from tracking.threads import in_parallel

CLIP_TICKS = 16  # that the gradient flows back through: eight seconds or more
LEAST_EXPOSURE = 0.2  # boxes. A trail may go missing from a cell that it was in before the last tick
PACE = 3.0  # times the settings' learning rate, since it takes few steps
DECAY = 0.1


class Ticks(NamedTuple):
    """What happened up to each of T ticks."""

    tallies: Array  # (T, H, W, channels)
    truths: Array  # (T, H, W, TRUTHS) counts
    frames: Array  # (T,)
    first: Array  # (T,) bool: an excerpt starts here


def ticks_of(example: Example, labels: Labels, settings: ProcessSettings) -> Ticks:
    """For an excerpt with calibrated detections. What follows its last tick is kept as one more."""
    state, trails, shape = outcomes.new_state(settings), State(), (settings.grid_height, settings.grid_width)
    events = true_events(example.detections, example.truth, labels, example.video)
    detections, ticks = example.detections.replace(true_events=events), list[tuple]()
    for boxes, part, _ in outcomes.spans(state, detections, example.video):
        mark(trails, mark_names()[:1], boxes, part, state)
        truths = np.zeros((*shape, len(TRUTHS)), np.float32)
        np.add.at(truths, cells_of(boxes, part, *shape), boxes.true_events)
        ticks.append((state["tally"], truths, state["frames"], not ticks))
        outcomes.restart(state)
    return Ticks(*(np.array(column, np.float16) for column in zip(*ticks, strict=True)))


def negative_log_likelihood(log_intensity: jax.Array, ticks: Ticks) -> jax.Array:
    """Eq. 11 for each cell and event. An intensity is for each box, so the empty cells have next to no say."""
    events = jnp.concatenate([ticks.tallies[..., len(PRESENCE) :], ticks.truths], axis=-1)
    exposure = jnp.maximum(ticks.tallies[..., BOXES, None], LEAST_EXPOSURE * (events > 0))
    return exposure * jnp.exp(log_intensity) - events * log_intensity


def clip_loss(params: Params, memories: State, clips: Ticks) -> tuple[jax.Array, State]:
    """For (B, CLIP_TICKS + 1, ...) ticks, each of which is predicted from those before it."""
    clips = jax.tree.map(lambda x: x.swapaxes(0, 1).astype(jnp.float32), clips)

    def step(memories: State, now: Ticks) -> tuple[State, jax.Array]:
        memories = jax.tree.map(lambda maps: (1 - now.first[:, None, None, None]) * maps, memories)
        return outcomes.tick(params, memories, now.tallies, now.frames)

    memories, log_intensity = jax.lax.scan(step, memories, jax.tree.map(lambda x: x[:-1], clips))
    coming = jax.tree.map(lambda x: x[1:], clips)
    losses = negative_log_likelihood(log_intensity, coming).sum(axis=(2, 3, 4))
    # By the root of its boxes, so that no crowd drowns the rest.
    weights = (1 - coming.first) / jnp.sqrt(coming.tallies[..., BOXES].sum(axis=(2, 3)) + outcomes.USUAL_FRAMES)
    return (weights * losses).mean(), memories


def outcome_task(excerpts: list[Example], labels: list[Labels], settings: Settings) -> Task:
    process, training = settings.process, settings.training
    parts = in_parallel(lambda each: ticks_of(*each, process), zip(excerpts, labels, strict=True))
    tape = Ticks(*map(np.concatenate, zip(*parts, strict=True)))
    starts = np.random.default_rng(training.seed).integers(len(tape.first), size=(training.batch_size, 1))

    def batch(step: int) -> Ticks:
        places = (starts + step * CLIP_TICKS + np.arange(CLIP_TICKS + 1)) % len(tape.first)
        return Ticks(*(column[places] for column in tape))

    lanes = training.batch_size // jax.device_count()
    loss = in_pieces(clip_loss, lanes if jax.default_backend() == "cpu" else 1)
    params, memories = outcomes.new_network(process, training.seed), outcomes.new_memories(process, training.batch_size)
    return Task(params, loss, batch, training.process_steps, memories, paces=dict.fromkeys(params, PACE), decay=DECAY)
