"""The motion LSTM's judgement of whether a newcomer at the image's border is an object that left there."""

import functools
import math

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.networks.scorer import Inputs, score
from tracking.association import returns
from tracking.features.returns import RETURNS, Returns
from tracking.table import BoxTable, State, Video

PRIOR_LOG_ODDS = -3.5  # about one pair in thirty is a return


def return_inputs(pairs: Returns, names: tuple[str, ...]) -> Inputs:
    prior = pairs.each(PRIOR_LOG_ODDS)[:, None]
    return RETURNS.compute(names, pairs), {"velocities": pairs.velocities(), "prior": prior}


def return_odds(model: Model, pairs: Returns) -> np.ndarray:
    """(P,) log odds, over those that a return needs."""
    needed = model.settings.cues.return_chance
    logits = score(model, "returns", return_inputs(pairs, model.features("returns")))[:, 0]
    return logits - math.log(needed / (1 - needed))


def is_on(model: Model) -> bool:
    """The user's embeddings tell who is who far better than motion can."""
    wanted = model.settings.cues.longest_absence > 0 and model.filter and not model.external_embeddings
    return wanted and "returns" in model.weights


def recognise(model: Model, state: State, rows: np.ndarray, video: Video, dt: float) -> None:
    """Live: gives each object that has come back its identity again, in the (M, 8) rows and in the state."""
    if not is_on(model):
        return
    if "returns" not in state:
        state["returns"] = returns.new_returns(video)
    longest, judge = model.settings.cues.longest_absence, functools.partial(return_odds, model)
    returns.recognise(state["returns"], state["association"], rows, dt, longest, judge)


def rejoin(model: Model, tracks: BoxTable, video: Video) -> BoxTable:
    """Offline: the same for finished tracks."""
    if not is_on(model):
        return tracks
    return returns.rejoin(tracks, video, model.settings.cues.longest_absence, functools.partial(return_odds, model))
