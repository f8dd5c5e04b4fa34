"""Arrays of any length in the few fixed shapes that compiled programs take."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from tracking.limits import MAX_BOXES_PER_FRAME

CAPACITIES = (32, 128, 512, 2048, MAX_BOXES_PER_FRAME)
BLOCK_ROWS = 2048


def capacity_for(count: int) -> int:
    """The padded number of boxes for a frame that has `count`."""
    return next(capacity for capacity in CAPACITIES if capacity >= count)


def frame_slots(frames: np.ndarray) -> np.ndarray:
    """(N,): each row's place within its frame, for sorted frame numbers."""
    return np.arange(len(frames)) - frames.searchsorted(frames)


def scattered(array: np.ndarray, where: tuple[np.ndarray, np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    """Lays (N, ...) rows out as (frames, capacity, ...) float32, given each row's frame and slot."""
    out = np.zeros((*shape, *array.shape[1:]), np.float32)
    out[where] = array
    return out


def map_rows(function: Callable[[Any], Any], inputs: Any, block: int = BLOCK_ROWS) -> Any:
    """A jitted function of a tree of (N, ...) arrays, which treats rows apart, run block by block."""
    count = len(jax.tree.leaves(inputs)[0])

    def padded(start: int, array: np.ndarray) -> np.ndarray:
        rows = np.zeros((block, *array.shape[1:]), np.uint8 if array.dtype == np.uint8 else np.float32)
        rows[: count - start] = array[start : start + block]
        return rows

    starts = range(0, max(count, 1), block)
    blocks = [function(jax.tree.map(functools.partial(padded, start), inputs)) for start in starts]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *blocks)
