"""Training the linker and the polish."""

from collections.abc import Iterable

import jax
import optax

from stpp_jax.checkpoints.model import Model, Params
from stpp_jax.layers import forward
from stpp_jax.linking.linker import by_motion, contested, with_likeness
from stpp_jax.linking.networks import LinkAmender, PairNetwork, PolishNetwork
from stpp_jax.point_process.ratings import OFFSET_UNIT
from stpp_jax.settings import Settings
from stpp_jax.training.loop import Carry, Task
from stpp_jax.training.rating_tasks import offset_loss
from stpp_jax.training.rows import pooled, row_batches
from stpp_jax.training.track_labels import Lesson, label_proposals
from tracking.polish.proposals import Proposals
from tracking.table import BoxTable


def _link_loss(logits: jax.Array, same: jax.Array, weight: jax.Array) -> jax.Array:
    return (weight * optax.sigmoid_binary_cross_entropy(logits, same)).mean()


def pair_task(lessons: list[Lesson], settings: Settings) -> Task:
    network, training = PairNetwork(settings.linking.motion_units), settings.training

    def loss(params: Params, carry: Carry, batch: tuple) -> tuple[jax.Array, Carry]:
        features, (velocities, *labels) = batch
        return _link_loss(forward(network, params, features, velocities)[1], *labels), carry

    features, rest = pooled(((e.features, (e.velocities, same, weight)) for e, same, weight in lessons), training.seed)
    params = network.init(jax.random.key(training.seed), features[:1], rest[0][:1])
    return Task(params, loss, row_batches(features, rest, training.link_noise, training.seed), training.link_steps)


def _amender_task(rows: Iterable[tuple], noise: float, steps: int, seed: int) -> Task:
    def loss(params: Params, carry: Carry, batch: tuple) -> tuple[jax.Array, Carry]:
        return _link_loss(forward(LinkAmender(), params, batch[0]), *batch[1]), carry

    features, labels = pooled(rows, seed)
    params = LinkAmender().init(jax.random.key(seed), features[:1])
    return Task(params, loss, row_batches(features, labels, noise, seed), steps)


def rival_task(lessons: list[Lesson], model: Model) -> Task:
    training, rows = model.settings.training, ((contested(model, e), labels) for e, *labels in lessons)
    return _amender_task(rows, training.link_noise / 2, training.link_steps // 2, training.seed)


def second_link_task(lessons: list[Lesson], model: Model) -> Task:
    training, rows = (
        model.settings.training,
        ((with_likeness(e, by_motion(model, e)[1]), labels) for e, *labels in lessons),
    )
    return _amender_task(rows, training.link_noise / 2, training.second_steps, training.seed)


def polish_task(cases: Iterable[tuple[Proposals, BoxTable]], settings: Settings) -> Task:
    def loss(params: Params, carry: Carry, batch: tuple) -> tuple[jax.Array, Carry]:
        features, (opinions, (right, weight, offsets, movable)) = batch
        logits, moves = forward(PolishNetwork(), params, features, opinions)
        keeping = weight * optax.sigmoid_binary_cross_entropy(logits, right)
        return (keeping + 2 * movable * offset_loss(moves / OFFSET_UNIT, offsets)).mean(), carry

    training = settings.training
    rows = ((found.features, (found.opinions, label_proposals(found.table, truth))) for found, truth in cases)
    features, rest = pooled(rows, training.seed)
    params = PolishNetwork().init(jax.random.key(training.seed), features[:1], rest[0][:1])
    return Task(params, loss, row_batches(features, rest, training.link_noise, training.seed), training.polish_steps)
