"""Does a value carry on from the ones before it? The multi-cue paper's Figure 3."""

from numpy.random import Generator

from stpp_jax.checkpoints.model import Array, Params
from stpp_jax.networks.layers import dense, joined, lstm, mlp, new_dense, new_lstm, new_mlp, tanh

ANSWER_SIZE = 8
WIDEST_COMPARISON = 32


def history_lstm(params: Params, values: Array, answers: int = 1) -> tuple[Array, Array]:
    """Holds the last of (..., steps + 1, D) values against an LSTM's state after each of the latest steps before it.

    Returns (..., answers, ANSWER_SIZE), and the last (..., units) state.
    """
    *batch, steps, size = values.shape
    values = values.reshape(-1, steps, size).swapaxes(0, 1)
    states = lstm(params["lstm"], values[:-1])[-answers:]
    candidate = tanh(dense(params["Dense_0"], values[-1]))
    features = joined([mlp(params["MLP_0"], joined([state, candidate])) for state in states])
    return features.reshape(*batch, answers, ANSWER_SIZE), states[-1].reshape(*batch, candidate.shape[-1])


def new_history_lstm(rng: Generator, inputs: int, units: int) -> Params:
    return {
        "lstm": new_lstm(rng, inputs, units),
        "Dense_0": new_dense(rng, inputs, units),
        "MLP_0": new_mlp(rng, 2 * units, min(units, WIDEST_COMPARISON), ANSWER_SIZE),
    }
