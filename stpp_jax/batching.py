"""Arrays of any length in the few fixed shapes that compiled programs take."""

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


def padded(array: np.ndarray, length: int) -> np.ndarray:
    """float32, with rows of zeros added."""
    out = np.zeros((length, *array.shape[1:]), np.float32)
    out[: len(array)] = array
    return out


def frame_slots(frames: np.ndarray) -> np.ndarray:
    """(N,): each row's place within its frame, for sorted frame numbers."""
    return np.arange(len(frames)) - np.searchsorted(frames, frames)


def scattered(array: np.ndarray, where: tuple[np.ndarray, np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    """Lays (N, ...) rows out as (frames, capacity, ...) float32, given each row's frame and slot."""
    out = np.zeros((*shape, *array.shape[1:]), np.float32)
    out[where] = array
    return out


def map_rows(function: Callable[..., Any], params: Any, *arrays: np.ndarray, block: int = BLOCK_ROWS) -> Any:
    """A jitted `function(params, *arrays)` that treats rows apart, run block by block."""
    count = len(arrays[0])
    blocks = [
        jax.device_get(function(params, *(padded(array[start : start + block], block) for array in arrays)))
        for start in range(0, max(count, 1), block)
    ]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *blocks)
