import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen as nn
from scipy.signal import correlate2d

from stpp_jax.checkpoints.model import Architecture
from stpp_jax.networks import layers
from stpp_jax.networks.scorer import new_scorer, scorer


def test_a_dense_layer_on_patches_is_a_convolution():
    rng = np.random.default_rng(0)
    maps, kernel = rng.normal(size=(5, 7, 2)), rng.normal(size=(3, 3, 2))
    found = layers.dense({"kernel": kernel.reshape(-1, 1), "bias": 0}, layers.patches(maps))[..., 0]
    assert found == pytest.approx(sum(correlate2d(maps[..., c], kernel[..., c], "same") for c in range(2)))


@pytest.mark.parametrize("rows", [0, 32, 33, 64, 100])
def test_a_product_in_blocks_is_the_whole_one(rows):
    rng = np.random.default_rng(rows)
    x, kernel = rng.normal(size=(128, rows)).T, rng.normal(size=(128, 64))
    np.testing.assert_allclose(layers.product(x, kernel), x @ kernel, atol=1e-12)


def test_the_lstm_is_flaxs():
    rng = np.random.default_rng(1)
    params, inputs = layers.new_lstm(rng, 3, 5), rng.normal(size=(4, 2, 3)).astype(np.float32)
    params = jax.tree.map(lambda x: x + rng.normal(0, 0.3, x.shape).astype(np.float32), params)
    carry = (np.zeros((2, 5), np.float32),) * 2
    for step, ours in zip(inputs, layers.lstm(params, inputs), strict=True):
        carry, theirs = nn.OptimizedLSTMCell(5).apply({"params": params}, carry, step)
        assert ours == pytest.approx(np.asarray(theirs), abs=1e-5)


def test_numpy_runs_the_scorer_that_jax_trains():
    rng = np.random.default_rng(2)
    shape = Architecture(("a", "b"), (1.0, -2.0), (0.5, 3.0), 5.0, (6, 4), outputs=9, lstm_units=3)
    params = jax.tree.map(lambda x: rng.normal(0, 0.5, x.shape).astype(np.float32), new_scorer(shape, 0))
    sizes = {"features": (7, 2), "velocities": (7, 2, 4, 3), "opinions": (7, 2, 4), "prior": (7, 5)}
    inputs = {name: rng.normal(0, 3, size).astype(np.float32) for name, size in sizes.items()}
    inputs["features"][0] = np.nan, np.inf
    traced = jax.jit(lambda given: scorer(shape, params, **given))(jax.tree.map(jnp.asarray, inputs))
    for ours, theirs in zip(scorer(shape, params, **inputs), traced, strict=True):
        assert type(ours) is np.ndarray and ours.dtype == np.float32
        assert ours == pytest.approx(np.asarray(theirs), abs=1e-4)
