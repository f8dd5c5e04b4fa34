"""One module a cue. Each has a Flax module called `Cue`, made from the `Settings`, from `Encounters` to a `Reading`."""

import importlib
import pkgutil
from typing import NamedTuple

import jax
import numpy as np
from flax import linen as nn

from stpp_jax.networks.history import history_lstm, new_history_lstm
from stpp_jax.settings import Settings
from tracking.association.histories import STEPS


class Reading(NamedTuple):
    """What a cue makes of P encounters."""

    features: jax.Array  # (P, STEPS, F): for each step of the track's history. Zero where the cue can say nothing
    miss: jax.Array | float = 0.0  # (P,) how far the box is from the cue's prediction. Above 1 it is no candidate


def read_history(cue: nn.Module, values: jax.Array, units: int) -> tuple[jax.Array, jax.Array]:
    """`history_lstm` over (P, STEPS + 1, D) values, with an answer for each step. Its parameters join the cue's."""
    rng = np.random.default_rng(cue.settings.training.seed)
    params = cue.param("HistoryLSTM_0", lambda _: new_history_lstm(rng, values.shape[-1], units))
    return history_lstm(params, values, STEPS)


def cue_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def cue_called(name: str, settings: Settings) -> nn.Module:
    return importlib.import_module(f"{__name__}.{name}").Cue(settings)
