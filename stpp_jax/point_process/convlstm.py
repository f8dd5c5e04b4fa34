"""The ConvLSTM cell, as pure functions. Maps are (batch, height, width, channels)."""

import jax
import jax.numpy as jnp

from stpp_jax.networks.layers import Memory, update_memory


def _convolve(maps: jax.Array, kernel: jax.Array) -> jax.Array:
    return jax.lax.conv_general_dilated(maps, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))


@jax.custom_vjp
def convolve(maps: jax.Array, kernel: jax.Array) -> jax.Array:
    """Zero-padded cross-correlation with a (3, 3, in, out) kernel.

    Inside `lax.scan`, XLA's own gradient of a convolution is some 60 times slower on a CPU than the one given here.
    """
    return _convolve(maps, kernel)


def _kernel_gradient_by_matmul(maps: jax.Array, kernel: jax.Array, cotangent: jax.Array) -> jax.Array:
    _, height, width, channels = maps.shape
    padded = jnp.pad(maps, ((0, 0), (1, 1), (1, 1), (0, 0)))
    patches = jnp.concatenate([padded[:, y : y + height, x : x + width] for y in range(3) for x in range(3)], axis=-1)
    return (patches.reshape(-1, 9 * channels).T @ cotangent.reshape(-1, kernel.shape[-1])).reshape(kernel.shape)


def _kernel_gradient(maps: jax.Array, kernel: jax.Array, cotangent: jax.Array) -> jax.Array:
    return jax.vjp(lambda k: _convolve(maps, k), kernel)[1](cotangent)[0]


def _backward(inputs: tuple[jax.Array, jax.Array], cotangent: jax.Array) -> tuple[jax.Array, jax.Array]:
    maps, kernel = inputs
    return (
        _convolve(cotangent, kernel[::-1, ::-1].swapaxes(2, 3)),
        jax.lax.platform_dependent(maps, kernel, cotangent, cpu=_kernel_gradient_by_matmul, default=_kernel_gradient),
    )


convolve.defvjp(lambda maps, kernel: (_convolve(maps, kernel), (maps, kernel)), _backward)


def patient_bias(_: jax.Array, shape: tuple[int]) -> jax.Array:
    """A first bias under which the channels are running means of 2 to 100 steps: clips are too short to learn that."""
    logits = jnp.log(jnp.geomspace(1, 100, shape[0] // 4))
    return jnp.concatenate([-logits, logits, jnp.ones_like(logits), jnp.zeros_like(logits)])


def convlstm_step(kernel: jax.Array, bias: jax.Array, memory: Memory, inputs: jax.Array) -> Memory:
    """One step. The convolution runs in the kernel's type; the memory stays float32.

    Args:
        kernel: (3, 3, I + C, 4C), over the inputs and then the hidden state.
        bias: (4C,).
        memory: Two maps of C channels.
        inputs: A map of I channels.
    """
    stacked = jnp.concatenate([inputs, memory["hidden"]], axis=-1).astype(kernel.dtype)
    return update_memory(convolve(stacked, kernel) + bias, memory["cell"])
