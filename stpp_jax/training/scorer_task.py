"""Training the scoring network, in any of its parts, on independent rows."""

from collections.abc import Iterable, Sized
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from stpp_jax.checkpoints.model import Architecture, Array, Params
from stpp_jax.networks.scorer import new_scorer, scorer
from stpp_jax.training.labels import Labels
from stpp_jax.training.loop import Carry, Task
from tracking.errors import InputError

BATCH_ROWS = 512
ROWS_PER_EXCERPT = 4000
NOISE_ROWS = 8191
INTENSITY_NOISE = 0.7  # more on these, which tell far more in simulation than on real video
LIMIT = 5.0  # standard deviations
IOU_COSTS = (0.15, 0.15, 0.1, 0.1)  # of an error of one OFFSET_UNIT on each axis


class Recipe(NamedTuple):
    """How a part that starts afresh is built, and how any is trained."""

    features: tuple[str, ...]
    widths: tuple[int, ...]
    steps: int
    noise: float  # in standard deviations of a feature
    lstm_units: int = 0
    scene_noise: float = 0.0  # more, on a feature by which a network could tell the excerpts apart and learn them


class Rows(NamedTuple):
    inputs: dict[str, Array]  # `scorer`'s arguments, with the (N, F) `features` in the recipe's order
    labels: Labels


def scorer_task(recipe: Recipe, excerpts: Iterable[Rows], seed: int, inherited: Architecture | None = None) -> Task:
    numbered = ((rows, np.full(len(rows.labels.weight), number)) for number, rows in enumerate(excerpts))
    rows, numbers = pooled(numbered, seed)
    count = require_some(rows.labels.weight)
    architecture = inherited or _fitted(recipe, rows)
    shares = np.array([_scene_share(column, numbers) for column in rows.inputs["features"].T], np.float32)
    intensities = np.char.startswith(recipe.features, "log_intensity")
    spreads = recipe.noise + recipe.scene_noise * shares**2 + np.float32(INTENSITY_NOISE) * intensities
    # Drawing fresh noise would take longer than the step.
    noises = spreads * np.random.default_rng(seed).standard_normal((NOISE_ROWS, len(recipe.features)), np.float32)

    def batch(step: int) -> Rows:
        rng = np.random.default_rng([seed, step])
        chosen = rng.integers(count, size=BATCH_ROWS)
        inputs, labels = jax.tree.map(lambda column: column[chosen], rows)
        return Rows(inputs | {"noise": noises[rng.integers(NOISE_ROWS, size=BATCH_ROWS)]}, labels)

    def loss(params: Params, carry: Carry, batch: Rows) -> tuple[jax.Array, Carry]:
        _, answers = scorer(architecture, params, **batch.inputs)
        return answer_loss(answers, batch.labels).mean(), carry

    return Task(new_scorer(architecture, seed), loss, batch, recipe.steps, architecture=architecture)


def _scene_share(column: np.ndarray, excerpts: np.ndarray) -> float:
    """The share of a feature's variance that lies between excerpts."""
    known = ~np.isnan(column)
    values, excerpts = column[known].astype(np.float64), excerpts[known].astype(np.int64)
    if not len(values) or not np.ptp(values):
        return 0.0
    means = np.bincount(excerpts, values) / np.bincount(excerpts).clip(min=1)
    return float(means[excerpts].var() / values.var())


def _fitted(recipe: Recipe, rows: Rows) -> Architecture:
    """Each feature's centre and scale are its mean and standard deviation, where it is known."""
    columns = [column[~np.isnan(column)].astype(np.float64) for column in rows.inputs["features"].T]
    centres = tuple(float(np.float32(column.mean())) if len(column) else 0.0 for column in columns)
    scales = tuple(float(np.float32(column.std())) if len(column) and np.ptp(column) else 1.0 for column in columns)
    opinions = rows.inputs["opinions"].shape[1] if "opinions" in rows.inputs else 1
    outputs = rows.labels.events.shape[1] + opinions * rows.labels.offsets.shape[1]
    return Architecture(recipe.features, centres, scales, LIMIT, recipe.widths, outputs, recipe.lstm_units)


def answer_loss(answers: jax.Array, labels: Labels) -> jax.Array:
    """For each row: the likelihood of its events, and the error of its offsets if it has any."""
    logits, offsets = jnp.split(answers, [labels.events.shape[-1]], axis=-1)
    loss = labels.weight * optax.sigmoid_binary_cross_entropy(logits, labels.events).sum(axis=-1)
    if offsets.shape[-1]:  # like IoU the term is concave, so it prizes getting a good box just right
        loss += labels.offset_weight * 2 * jnp.log1p(offset_error(offsets, labels.offsets))
    return loss


def offset_error(predicted: jax.Array, true: jax.Array) -> jax.Array:
    """For (..., 4) offsets in OFFSET_UNIT: about the IoU that the difference costs."""
    return jnp.abs(predicted - true) @ jnp.array(IOU_COSTS)


def pooled(parts: Iterable[Any], seed: int) -> Any:
    """Joins trees of (n, ...) arrays, with a random ROWS_PER_EXCERPT of each, so that no crowd drowns the rest."""
    rng = np.random.default_rng(seed)

    def sample(part: Any) -> Any:
        rows = rng.permutation(len(jax.tree.leaves(part)[0]))[:ROWS_PER_EXCERPT]
        return jax.tree.map(lambda column: column[rows].astype(np.float32), part)

    samples = list(map(sample, parts))
    require_some(samples)
    return jax.tree.map(lambda *columns: np.concatenate(columns), *samples)


def require_some(rows: Sized) -> int:
    """Returns their number."""
    if not len(rows):
        raise InputError("the sequences are too short or too few to learn from: add more, or raise --copies")
    return len(rows)
