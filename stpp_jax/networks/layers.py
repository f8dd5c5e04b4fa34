"""The layers of the small networks, as pure functions of NumPy's arrays or JAX's.

JAX trains them. NumPy runs them, since that takes less time than JAX needs to load, or to start a program.
"""

import itertools
from types import ModuleType

import numpy as np
from numpy.random import Generator

from stpp_jax.checkpoints.model import Array, Params

Memory = dict[str, Array]  # an LSTM's "hidden" and "cell"
GATES = "ifog"  # input, forget, output and candidate
UNSHARED_PRODUCT = 2**18  # multiplications


def library_of(x: Array) -> ModuleType:
    """NumPy or jax.numpy. Asking NumPy's own array takes as long as a small layer does."""
    return np if type(x) is np.ndarray else x.__array_namespace__()


def relu(x: Array) -> Array:
    return x.clip(0, np.inf)  # which NumPy does three times as quickly as `maximum`


def tanh(x: Array) -> Array:
    return library_of(x).tanh(x)


def joined(parts: list[Array]) -> Array:
    """Along the last axis. The first part decides whose array it is."""
    return library_of(parts[0]).concatenate(parts, axis=-1)


def dense(params: Params, x: Array) -> Array:
    """Over the last axis. NumPy is much quicker with one matrix than with a stack of them."""
    if x.ndim != 2:
        rows = dense(params, x.reshape(-1, x.shape[-1]))
        return rows.reshape(*x.shape[:-1], rows.shape[-1])
    return product(x, params["kernel"]) + params["bias"]


def product(x: Array, kernel: Array) -> Array:
    """(N, C) times (C, D). NumPy takes it in blocks, which are too small for OpenBLAS to share among its threads.

    Where the cores are busy, waiting for those threads makes a live step five times as long.
    """
    block = max(UNSHARED_PRODUCT // max(kernel.size, 1), 1)
    if len(x) <= block or not (type(x) is type(kernel) is np.ndarray):
        return x @ kernel
    out, whole = np.empty((len(x), kernel.shape[1]), np.result_type(x, kernel)), len(x) - len(x) % block
    np.matmul(x[:whole].reshape(-1, block, x.shape[1]), kernel, out=out[:whole].reshape(-1, block, out.shape[1]))
    np.matmul(x[whole:], kernel, out=out[whole:])
    return out


def mlp(params: Params, x: Array) -> Array:
    """Dense layers, with a ReLU between each two."""
    for layer in range(len(params)):
        x = dense(params[f"Dense_{layer}"], relu(x) if layer else x)
    return x


def patches(maps: Array) -> Array:
    """(..., H, W, 9C): the 3 × 3 neighbours of each cell of (..., H, W, C) maps. A dense layer on them convolves."""
    height, width = maps.shape[-3:-1]
    padded = _with_margins(_with_margins(maps, axis=-2), axis=-3)
    rows = joined([padded[..., x : x + width, :] for x in range(3)])
    return joined([rows[..., y : y + height, :, :] for y in range(3)])


def _with_margins(x: Array, axis: int) -> Array:
    """A layer of zeros at both ends, in a fifth of the time that NumPy's `pad` takes."""
    margin = np.zeros((*x.shape[:axis], 1, *x.shape[axis + 1 :]), x.dtype)
    return library_of(x).concatenate([margin, x, margin], axis=axis)


def update_memory(gates: Array, cell: Array) -> Memory:
    """The LSTM update from (..., 4C) GATES."""
    # A sigmoid is a scaled tanh, and one tanh over all the gates is far quicker than four over narrow slices.
    units = cell.shape[-1]
    scale = np.array([0.5, 0.5, 0.5, 1], np.float32).repeat(units)
    gates = scale * tanh(scale * gates) + (1 - scale)
    write, forget, show, candidate = (gates[..., k * units : (k + 1) * units] for k in range(len(GATES)))
    cell = forget * cell + write * candidate
    return {"hidden": show * tanh(cell), "cell": cell}


def lstm(params: Params, inputs: Array) -> list[Array]:
    """The (B, units) hidden state after each step of (steps, B, D) inputs. So few are quicker unrolled than scanned."""
    reading, recurring, bias = (
        joined([params[source + gate][name] for gate in GATES])
        for source, name in (("i", "kernel"), ("h", "kernel"), ("h", "bias"))
    )
    blank = np.zeros((inputs.shape[1], len(recurring)), np.float32)
    memory, states = {"hidden": blank, "cell": blank}, []
    for gates in dense({"kernel": reading, "bias": bias}, inputs):
        memory = update_memory(gates + product(memory["hidden"], recurring), memory["cell"])
        states.append(memory["hidden"])
    return states


def new_dense(rng: Generator, inputs: int, outputs: int, gain: float = 1.0) -> Params:
    """LeCun's first weights, times `gain`."""
    kernel = rng.normal(0, gain / np.sqrt(inputs), (inputs, outputs))
    return {"kernel": kernel.astype(np.float32), "bias": np.zeros(outputs, np.float32)}


def new_mlp(rng: Generator, *widths: int) -> Params:
    """The first width is that of the input."""
    return {f"Dense_{layer}": new_dense(rng, *sizes) for layer, sizes in enumerate(itertools.pairwise(widths))}


def new_lstm(rng: Generator, inputs: int, units: int) -> Params:
    reading = {f"i{gate}": {"kernel": new_dense(rng, inputs, units)["kernel"]} for gate in GATES}
    return reading | {f"h{gate}": new_dense(rng, units, units) for gate in GATES}
