"""Training the network that rates a box by its marks."""

from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
import optax

from stpp_jax.checkpoints.model import Params
from stpp_jax.layers import forward
from stpp_jax.point_process.heads import MarkNetwork
from stpp_jax.point_process.ratings import EVENTS, OFFSETS
from stpp_jax.settings import TrainingSettings
from stpp_jax.training.examples import Labels
from stpp_jax.training.loop import Carry, Task
from stpp_jax.training.rows import pooled, row_batches


def offset_error(predicted: jax.Array, true: jax.Array) -> jax.Array:
    """For (..., 4) offsets in OFFSET_UNIT: about the IoU that the difference costs."""
    return jnp.abs(predicted - true) @ jnp.array([0.15, 0.15, 0.1, 0.1])


def offset_loss(predicted: jax.Array, true: jax.Array) -> jax.Array:
    """Like IoU it is concave, so it prizes getting a good box just right."""
    return 2 * jnp.log1p(offset_error(predicted, true))


def rating_loss(rating: jax.Array, labels: Labels) -> jax.Array:
    """The loss of each box: the likelihood of its marks in the marked process, and the error of its correction."""
    events = optax.sigmoid_binary_cross_entropy(rating[..., EVENTS], labels.events).sum(axis=-1)
    return labels.weight * events + labels.correctable * offset_loss(rating[..., OFFSETS], labels.offsets)


def mark_task(marks: list[np.ndarray], labels: list[Labels], settings: TrainingSettings, history: bool) -> Task:
    def loss(params: Params, carry: Carry, batch: tuple[jax.Array, Labels]) -> tuple[jax.Array, Carry]:
        return rating_loss(forward(MarkNetwork(history), params, batch[0])[1], batch[1]).mean(), carry

    inputs, targets = pooled(zip(marks, labels, strict=True), settings.seed)
    params = MarkNetwork().init(jax.random.key(settings.seed), inputs[:1])
    return Task(params, loss, row_batches(inputs, targets, settings.mark_noise, settings.seed), settings.mark_steps)


def second_rating_task(cases: Iterable[tuple[np.ndarray, np.ndarray, Labels]], settings: TrainingSettings) -> Task:
    """Each case is the ratings, the standard verdicts and the labels of some detections that were looked at."""
    from stpp_jax.vision.second_look import RatingAmender, amendment_inputs

    def loss(params: Params, carry: Carry, batch: tuple) -> tuple[jax.Array, Carry]:
        inputs, (ratings, labels) = batch
        return rating_loss(ratings + forward(RatingAmender(), params, inputs), labels).mean(), carry

    rows = ((amendment_inputs(ratings, verdicts), (ratings, labels)) for ratings, verdicts, labels in cases)
    inputs, targets = pooled(rows, settings.seed)
    params = RatingAmender().init(jax.random.key(settings.seed), inputs[:1])
    return Task(params, loss, row_batches(inputs, targets, settings.mark_noise, settings.seed), settings.second_steps)
