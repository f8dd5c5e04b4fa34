"""One module a cue. Each has a Flax module called `Cue`, made from the `Settings`, from `Encounters` to a `Reading`."""

import importlib
import pkgutil
from typing import NamedTuple

import jax
from flax import linen as nn

from stpp_jax.settings import Settings


class Reading(NamedTuple):
    """What a cue makes of P encounters."""

    features: jax.Array  # (P, STEPS, F): for each step of the track's history. Zero where the cue can say nothing
    miss: jax.Array | float = 0.0  # (P,) how far the box is from the cue's prediction. Above 1 it is no candidate


def cue_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def cue_called(name: str, settings: Settings) -> nn.Module:
    return importlib.import_module(f"{__name__}.{name}").Cue(settings)
