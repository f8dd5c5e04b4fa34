"""Training the cues, each alone, and then their integrator."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn

from stpp_jax.checkpoints.model import Array, Model, Params
from stpp_jax.cues.integrator import Integrator, read_cues
from stpp_jax.cues.kinds import Reading, cue_called, cue_names
from stpp_jax.layers import forward
from stpp_jax.settings import Settings
from stpp_jax.training.encounters import Cases
from stpp_jax.training.loop import Carry, Task
from stpp_jax.training.scorer_task import pooled, require_some

BATCH_PAIRS = 256
HEADS = {"softmax": 2, "amendment": 1}  # and their outputs. Only training reads them
TUNING_PACE = 0.1
MISS_WEIGHT = 3.0  # of a cue's prediction, against its verdict
HEARD_SHARE = 0.55  # of the cues, at random, so that any choice of them works
EARLY_STEPS_WEIGHT = 0.2  # every step of the integrator answers, and the last is used


def verdict_of(params: Params, reading: Reading) -> jax.Array:
    """(P, 2): one cue's own logits for different and for the same."""
    return forward(nn.Dense(2), params["softmax"], reading.features[:, -1])


def _batches(cases: Cases, rows: np.ndarray, seed: int) -> Callable[[int], Cases]:
    """Where some cases have looks, they make half of a batch."""
    require_some(rows)
    seen = rows[(cases.encounters.clarity[rows] > 0).all(axis=1)]

    def batch(step: int) -> Cases:
        rng = np.random.default_rng([seed, step])
        drawn = np.concatenate([rng.choice(some, BATCH_PAIRS // 2) for some in (rows, seen if len(seen) else rows)])
        return jax.tree.map(lambda column: column[drawn], cases)

    return batch


def cue_task(excerpts: list[Cases], settings: Settings) -> Task:
    """The cues share no weights, so one sum of their losses trains each alone.

    Each learns the paper's pairs, and to amend the core's gain on its candidates, and so what the core does not know.
    """
    training, key = settings.training, jax.random.key(settings.training.seed)
    cases = pooled(excerpts, training.seed)
    batches = _batches(cases, np.arange(len(cases.same)), training.seed)

    def first_params(name: str) -> Params:
        reading, params = cue_called(name, settings).init_with_output(key, batches(0).encounters)
        heads = {head: nn.Dense(size).init(key, reading.features[:, -1]) for head, size in HEADS.items()}
        return {"cue": params} | heads

    def loss(params: Params, carry: Carry, batch: Cases) -> tuple[jax.Array, Carry]:
        total = jnp.zeros(len(batch.same))
        for name, reading in read_cues(settings, params, batch.encounters).items():
            alone = jnp.diff(verdict_of(params[name], reading))[:, 0]
            amended = batch.gains + forward(nn.Dense(1), params[name]["amendment"], reading.features[:, -1])[:, 0]
            total += optax.sigmoid_binary_cross_entropy(jnp.where(batch.contested, amended, alone), batch.same)
            total += MISS_WEIGHT * batch.same * jnp.log1p(reading.miss)
        return total.mean(), carry

    params = jax.jit(lambda: {name: first_params(name) for name in cue_names()})()
    return Task(params, loss, batches, training.cue_steps)


def integrator_task(excerpts: list[Cases], model: Model) -> Task:
    settings, training, cues = model.settings, model.settings.training, model.weights["cues"]
    cases = pooled(excerpts, training.seed)
    batches = _batches(cases, np.flatnonzero(cases.contested), training.seed)

    def batch(step: int) -> tuple[Cases, np.ndarray]:
        heard = np.random.default_rng([training.seed, step, 1]).random((BATCH_PAIRS, len(cues))) < HEARD_SHARE
        return batches(step), heard

    def inputs(params: Params, cases: Cases, heard: Array) -> tuple:
        readings = read_cues(settings, params.get("cues", cues), cases.encounters).values()
        features = [reading.features * heard[:, k, None, None] for k, reading in enumerate(readings)]
        return features, cases.gains, cases.encounters.seconds[:, -1]

    def loss(params: Params, carry: Carry, batch: tuple[Cases, jax.Array]) -> tuple[jax.Array, Carry]:
        logits = forward(Integrator(), params["integrator"], *inputs(params, *batch))
        losses = optax.sigmoid_binary_cross_entropy(logits, batch[0].same[:, None])
        return (EARLY_STEPS_WEIGHT * losses.mean(axis=1) + losses[:, -1]).mean(), carry

    params = {"integrator": jax.jit(lambda: Integrator().init(jax.random.key(training.seed), *inputs({}, *batch(0))))()}
    paces = {"integrator": 1.0}
    if training.tune_cues:
        params["cues"], paces["cues"] = cues, TUNING_PACE
    return Task(params, loss, batch, training.cue_steps, paces=paces)
