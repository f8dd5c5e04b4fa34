"""The one scoring network. Its parts differ only in their `Architecture` and their weights."""

import functools
from typing import Any

import numpy as np

from stpp_jax.checkpoints.model import Architecture, Array, Model, Params
from stpp_jax.networks.history import ANSWER_SIZE, history_lstm, new_history_lstm
from stpp_jax.networks.layers import dense, joined, library_of, mlp, new_dense, new_mlp, relu, tanh
from tracking.features import Features, feature_matrix
from tracking.features.scaling import standardised

Inputs = tuple[Features, dict[str, np.ndarray]]  # the features, and `scorer`'s other arguments by name
BLOCK_ROWS = 1024  # whose layers stay in the processor's cache
VELOCITY_SIZE = 3


def scorer(
    architecture: Architecture,
    params: Params,
    features: Array,
    prior: Array = None,
    velocities: Array = None,
    opinions: Array = None,
    noise: Array = None,
) -> tuple[Array, Array]:
    """From (..., F) raw features to the last hidden layer, and to (..., outputs): logits, and perhaps four offsets.

    Args:
        prior: An earlier answer, which this one amends.
        velocities: (..., sides, steps, VELOCITY_SIZE) for the LSTM, if it has one.
        opinions: (..., O, 4) offsets. The answer is then one logit and a blend of them, so no motion need be learned.
        noise: Added to the standardised features in training.
    """
    layers, x = params["params"], _standardised(architecture, features)
    if noise is not None:
        x = x + noise
    if architecture.lstm_units:
        sides, _ = history_lstm(layers["HistoryLSTM_0"], velocities)
        x = joined([x, sides[..., -1, :].sum(axis=-2)])
    hidden = relu(mlp(layers["hidden"], x))
    answer = dense(layers["head"], hidden)
    if opinions is not None:
        shares = tanh(answer[..., 1:]).reshape(opinions.shape)
        answer = joined([answer[..., :1], library_of(shares).einsum("...oa,...oa->...a", shares, opinions)])
    return hidden, answer if prior is None else prior + answer


def _standardised(architecture: Architecture, features: Array) -> Array:
    (centres, scales), limit = _moments(architecture), architecture.limit
    if type(features) is np.ndarray and features.ndim == 2:  # NumPy's five passes would take as long as the layers
        return standardised(np.ascontiguousarray(features), centres, scales, float(limit))
    xp, x = library_of(features), (features - centres) / scales
    return xp.where(xp.isnan(x), 0, x).clip(-limit, limit)


@functools.cache
def _moments(architecture: Architecture) -> tuple[np.ndarray, np.ndarray]:
    return np.array(architecture.centres, np.float32), np.array(architecture.scales, np.float32)


def new_scorer(architecture: Architecture, seed: int) -> Params:
    """First weights, which answer zero."""
    rng, units, widths = np.random.default_rng(seed), architecture.lstm_units, architecture.widths
    layers = {
        "hidden": new_mlp(rng, len(architecture.features) + ANSWER_SIZE * bool(units), *widths),
        "head": new_dense(rng, widths[-1], architecture.outputs, gain=0),
    }
    return {"params": layers | ({"HistoryLSTM_0": new_history_lstm(rng, VELOCITY_SIZE, units)} if units else {})}


def score(model: Model, part: str, inputs: Inputs, with_hidden: bool = False) -> Any:
    """One part's answer for N rows, after its hidden layer if that is asked for."""
    return score_rows(model, part, arguments_of(inputs, model.features(part)), with_hidden)


def score_rows(model: Model, part: str, arguments: dict[str, np.ndarray], with_hidden: bool = False) -> Any:
    """The same for `scorer`'s own arguments, in float32."""
    if (count := len(arguments["features"])) <= BLOCK_ROWS:
        hidden, answer = scorer(model.architectures[part], model.weights[part], **arguments)
        return (hidden, answer) if with_hidden else answer
    starts = range(0, count, BLOCK_ROWS)
    blocks = ({name: rows[start : start + BLOCK_ROWS] for name, rows in arguments.items()} for start in starts)
    results = [score_rows(model, part, block, with_hidden) for block in blocks]
    return tuple(map(np.concatenate, zip(*results, strict=True))) if with_hidden else np.concatenate(results)


def arguments_of(inputs: Inputs, names: tuple[str, ...]) -> dict[str, np.ndarray]:
    features, others = inputs
    return {name: np.asarray(rows, np.float32) for name, rows in others.items()} | {
        "features": feature_matrix(features, names)
    }
