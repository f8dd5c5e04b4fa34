"""The random numbers and random processes that worlds, cameras and detectors are made of."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from tracking.compiled import compiled

Option = TypeVar("Option")


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """A number of which every order of magnitude between the limits is as likely."""
    return float(low * (high / low) ** rng.random())


def sometimes(rng: Generator, chance: float, amount: float = 1.0) -> float:
    """`amount` with that chance, and otherwise 0."""
    return amount if rng.random() < chance else 0.0


def pick(rng: Generator, weights: Mapping[Option, float]) -> Option:
    """One of the keys, each as likely as its weight says."""
    shares = np.array(list(weights.values()), float)
    return list(weights)[rng.choice(len(shares), p=shares / shares.sum())]


def scatter(rng: Generator, *shape: int) -> np.ndarray:
    """Complex numbers whose two parts are standard normal."""
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def drift(rng: Generator, memory: float, *shape: int) -> np.ndarray:
    """Standard normal noise that forgets its past in `memory` steps of the first axis: Ornstein-Uhlenbeck."""
    kept = np.exp(-1 / memory)
    shocks = rng.normal(size=shape)
    shocks[1:] *= np.sqrt((1 + kept) / (1 - kept))  # what the average will take from their variance
    return smoothed(shocks, memory)


def sway(rng: Generator, memory: float, *shape: int) -> np.ndarray:
    """Like `drift`, but without kinks, as befits a thing with mass."""
    lag = memory / 2
    return smoothed(drift(rng, memory, *shape), lag) * np.sqrt(1 + lag / memory)


def planar_sway(rng: Generator, memory: float, *shape: int) -> np.ndarray:
    """Complex numbers whose two parts `sway`."""
    return sway(rng, memory, *shape) + 1j * sway(rng, memory, *shape)


def spells(rng: Generator, share: float, memory: float, *shape: int) -> np.ndarray:
    """Booleans that are true for a `share` of the time, and are drawn afresh every `memory` steps on average."""
    size = int(np.prod(shape))
    turn = np.cumsum(rng.random(size) < 1 - np.exp(-1 / memory))
    return (rng.random(size + 1) < share)[turn].reshape(shape[::-1]).T


def smoothed(series: np.ndarray, memory: float) -> np.ndarray:
    """The exponential moving average along the first axis, over `memory` steps."""
    columns = np.array(series, np.float64, order="C").reshape(len(series), int(np.prod(series.shape[1:])))
    _average_in_place(columns, np.exp(-1 / memory))
    return columns.reshape(series.shape)


@compiled
def _average_in_place(columns: np.ndarray, kept: float) -> None:
    for step in range(1, len(columns)):
        for k in range(columns.shape[1]):
            columns[step, k] = kept * columns[step - 1, k] + (1 - kept) * columns[step, k]
