"""The training loop that every learned part goes through: data-parallel, logged, and resumable."""

import contextlib
import functools
import math
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from tqdm import tqdm

from stpp_jax.checkpoints.model import Architecture, Params
from stpp_jax.layers import unrounded
from stpp_jax.settings.training import TrainingSettings
from stpp_jax.training.log import logging_to
from tracking.errors import InputError

Batch = Any  # arrays whose first axis is divided among the devices
Carry = Any  # what one step hands to the next, divided likewise
Loss = Callable[[Params, Carry, Batch], tuple[jax.Array, Carry]]
WARM_UP = 0.03
SPARE_BYTES = 1 << 20
SAVING = ocp.CheckpointManagerOptions(max_to_keep=1, enable_async_checkpointing=False, cleanup_tmp_directories=True)


class Task(NamedTuple):
    """What there is to know about training one part. `batch` depends on the step alone, so a run can resume."""

    params: Params
    loss: Loss
    batch: Callable[[int], Batch]
    steps: int
    carry: Carry = ()
    validate: Callable[[Params], dict[str, float]] | None = None
    paces: dict[str, float] | None = None  # a share of the learning rate for each entry of `params`
    decay: float = 1.0  # a multiple of the settings' weight decay
    architecture: Architecture | None = None  # of a scorer


class Progress(NamedTuple):
    params: Params
    optimiser: optax.OptState
    carry: Carry


def learning_rate(settings: TrainingSettings, steps: int) -> optax.Schedule:
    peak = settings.learning_rate
    if settings.decay_every:
        return lambda step: peak * jnp.maximum(1 - 0.1 * (step // settings.decay_every), 0.1)
    return optax.warmup_cosine_decay_schedule(peak / 10, peak, int(WARM_UP * steps), max(steps, 1))


def make_optimiser(settings: TrainingSettings, task: Task) -> optax.GradientTransformation:
    adam = optax.adamw(learning_rate(settings, task.steps), weight_decay=task.decay * settings.weight_decay)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), adam)
    if task.paces is None:
        return optimiser
    paced = {
        name: optax.chain(optimiser, optax.scale(pace)) if pace else optax.set_to_zero()
        for name, pace in task.paces.items()
    }
    return optax.partition(paced, {name: name for name in paced})


def in_pieces(loss: Loss, count: int) -> Loss:
    """The same loss, with its gradient worked out on one piece of the batch after another.

    On a CPU this is faster, because a piece stays in the cache. Each piece takes rows from every device.
    """

    def forward(params: Params, carry: Carry, batch: Batch) -> tuple[tuple[jax.Array, Carry], Params]:
        pieces = jax.tree.map(lambda x: x.reshape(len(x) // count, count, *x.shape[1:]).swapaxes(0, 1), (carry, batch))

        def add(total: Params, piece: tuple[Carry, Batch]) -> Any:
            results, gradient = jax.value_and_grad(loss, has_aux=True)(params, *piece)
            return jax.tree.map(jnp.add, total, gradient), results

        total, results = jax.lax.scan(add, jax.tree.map(jnp.zeros_like, params), pieces)
        values, carry = results
        carry = jax.tree.map(lambda x: x.swapaxes(0, 1).reshape(-1, *x.shape[2:]), carry)
        return (values.mean(), carry), jax.tree.map(lambda x: x / count, total)

    pieced = jax.custom_vjp(loss)
    pieced.defvjp(forward, lambda gradient, scale: (jax.tree.map(lambda x: scale[0] * x, gradient), None, None))
    return pieced


@unrounded
def train_step(
    loss: Loss, optimiser: optax.GradientTransformation, progress: Progress, batch: Batch, axis_name: str | None = None
) -> tuple[Progress, jax.Array]:
    """One pure step. Under `jit` the shardings divide the work; under `jax.pmap`, give its `axis_name`."""
    (value, carry), gradient = jax.value_and_grad(loss, has_aux=True)(progress.params, progress.carry, batch)
    if axis_name:
        value, gradient = jax.lax.pmean((value, gradient), axis_name)
    updates, optimiser_state = optimiser.update(gradient, progress.optimiser, progress.params)
    return Progress(optax.apply_updates(progress.params, updates), optimiser_state, carry), value


def device_layout(task: Task) -> Progress:
    """Shardings: every device has all the weights, and its own share of the carry and the batch."""
    # A step on independent rows is too small to be worth sharing among a CPU's cores.
    alone = not jax.tree.leaves(task.carry) and jax.default_backend() == "cpu" and jax.process_count() == 1
    mesh = Mesh(np.array(jax.devices()[: 1 if alone else None]), "batch")
    whole, divided = NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec("batch"))
    return Progress(whole, whole, divided)


def fit(task: Task, settings: TrainingSettings, folder: Path) -> Params:
    """Trains, or goes on from the last save in `folder`, and returns the weights."""
    optimiser = make_optimiser(settings, task)
    layout = device_layout(task)
    step_once = jax.jit(functools.partial(train_step, task.loss, optimiser), out_shardings=(layout, layout.params))
    progress = Progress(*map(_place, (task.params, optimiser.init(task.params), task.carry), layout))

    with ocp.CheckpointManager(folder.resolve(), options=SAVING) as saves, contextlib.ExitStack() as stack:
        done = saves.latest_step() or 0
        if done:
            progress = saves.restore(done, args=ocp.args.StandardRestore(progress))
        log, loader = stack.enter_context(logging_to(folder, done)), stack.enter_context(ThreadPoolExecutor(1))
        upcoming, losses, saved_at = loader.submit(task.batch, done), [], time.monotonic()
        bar = tqdm(range(done + 1, task.steps + 1), folder.name, task.steps, initial=done, disable=None, leave=False)
        for step in bar:
            batch, upcoming = upcoming.result(), loader.submit(task.batch, step)
            progress, loss = step_once(progress, _place(batch, layout.carry))
            if jax.default_backend() == "cpu":
                jax.block_until_ready((progress, loss))  # XLA's CPU collectives can deadlock if steps queue up
            losses.append(loss)
            last = step == task.steps
            if step % settings.log_every and not last:
                continue
            figures, losses = {"loss": float(np.mean(jax.device_get(losses)))}, []
            params = jax.device_get(progress.params)
            if not (math.isfinite(figures["loss"]) and all(np.isfinite(x).all() for x in jax.tree.leaves(params))):
                raise InputError(f"the loss of {folder.name} is not finite by step {step}: lower --learning_rate")
            if task.validate and (last or step % settings.validate_every < settings.log_every):
                figures |= task.validate(params)
            log(step, figures)
            bar.set_postfix(loss=f"{figures['loss']:.4f}")
            # Hosts must save together, and their clocks differ.
            if last or jax.process_count() > 1 or time.monotonic() - saved_at >= settings.save_every:
                _save(saves, step, progress, folder)
                saved_at = time.monotonic()
    return jax.device_get(progress.params)


def _save(saves: ocp.CheckpointManager, step: int, progress: Progress, folder: Path) -> None:
    """The room is tried first: on a full disk, Orbax's threads print pages of tracebacks."""
    try:
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.writelines(bytes(size) for size in (SPARE_BYTES, *(x.nbytes for x in jax.tree.leaves(progress))))
        saves.save(step, args=ocp.args.StandardSave(progress))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot save in {folder}: {str(error).splitlines()[0][:200]}") from error


def _place(tree: Any, sharding: NamedSharding) -> Any:
    """Every host holds the whole of `tree`, and hands its devices their share."""
    return jax.tree.map(lambda x: jax.make_array_from_callback(np.shape(x), sharding, np.asarray(x).__getitem__), tree)
