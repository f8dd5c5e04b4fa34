"""Training on independent rows, which is how the networks that look at one box at a time learn."""

from collections.abc import Callable, Iterable, Sized
from typing import Any

import jax
import numpy as np

from tracking.errors import InputError

BATCH_ROWS = 512
ROWS_PER_EXCERPT = 4000
NOISE_ROWS = 8191


def require_some(rows: Sized) -> None:
    if not len(rows):
        raise InputError("the sequences are too short or too few to learn from: add more, or raise --copies")


def pooled(parts: Iterable[Any], seed: int) -> Any:
    """Joins trees of (n, ...) arrays, with a random ROWS_PER_EXCERPT of each, so that no crowd drowns the rest."""
    rng = np.random.default_rng(seed)

    def sample(part: Any) -> Any:
        rows = rng.permutation(len(jax.tree.leaves(part)[0]))[:ROWS_PER_EXCERPT]
        return jax.tree.map(lambda column: column[rows].astype(np.float32), part)

    return jax.tree.map(lambda *columns: np.concatenate(columns), *map(sample, parts))


def row_batches(inputs: np.ndarray, targets: Any, noise: float, seed: int) -> Callable[[int], Any]:
    """Batches of (N, F) inputs, with Gaussian noise added, and of their targets."""
    require_some(inputs)
    # Drawing fresh noise would take longer than the step.
    noises = (noise * np.random.default_rng(seed).normal(size=(NOISE_ROWS, inputs.shape[1]))).astype(np.float32)

    def batch(step: int) -> Any:
        rng = np.random.default_rng([seed, step])
        rows = rng.integers(len(inputs), size=BATCH_ROWS)
        return inputs[rows] + noises[rng.integers(NOISE_ROWS, size=BATCH_ROWS)], jax.tree.map(
            lambda x: x[rows], targets
        )

    return batch
