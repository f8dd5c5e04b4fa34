"""The inputs of the networks. A feature is a named, raw quantity, and NaN where it is not known.

Each network stores the names of its inputs, with their centres and scales. So a feature can be added at any time, but a
name must keep its meaning: a new meaning gets a new name.
"""

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tracking.errors import InputError

Features = dict[str, np.ndarray]  # (N,) columns by name
AXES = {"x": 0, "y": 1, "width": 2, "height": 3}  # those of `to_points`
PLANE = {"x": 0, "y": 1}


class Catalogue(dict[str, Callable[[Any], np.ndarray]]):
    """The features of one kind of subject: each name's function from the subject to an (N,) column."""

    def feature(self, **variants: dict[str, Any]) -> Callable[[Callable], Callable]:
        """Enters a function under its name. With `axis=PLANE`, it is entered as name_x for axis=0, and as name_y."""

        def enter(function: Callable) -> Callable:
            for choice in itertools.product(*(options.items() for options in variants.values())):
                name = "_".join([function.__name__, *(label for label, _ in choice)])
                arguments = {keyword: value for keyword, (_, value) in zip(variants, choice, strict=True)}
                self[name] = functools.partial(function, **arguments)
            return function

        return enter

    def compute(self, names: Iterable[str], subject: Any) -> Features:
        """Those of the named features that are in this catalogue, and no others."""
        return {name: self[name](subject).astype(np.float32) for name in names if name in self}


def feature_matrix(features: Features, names: tuple[str, ...]) -> np.ndarray:
    """(N, len(names)) float32."""
    if missing := [name for name in names if name not in features]:
        raise InputError(f"the checkpoint reads the feature {missing[0]}, which this release of stpp does not have")
    return np.array([features[name] for name in names], np.float32).T


def magnitude(values: np.ndarray, unit: float | np.ndarray) -> np.ndarray:
    """The size of values: linear up to `unit`, and logarithmic beyond."""
    return np.log1p(abs(values) / unit)
