"""ResNet-18, ResNet-50 and VGG-16, cut short after some stages. Stage n gives a map with a stride of 2^(n + 1).

Layers carry timm's names. Batch normalisation is folded into the convolution before it, and so stays frozen.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from stpp_jax.settings.vision import VisionSettings

RESNET_BLOCKS = {"resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3)}
WIDE = 128  # channels, from which gathering a convolution's patches costs less than rounding saves
VGG_LAYERS = (2, 2, 3, 3, 3)
IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_SPREAD = 255 * np.array([0.229, 0.224, 0.225], np.float32)


class Backbone(nn.Module):
    """From (B, H, W, 3) BGR pixels, 0 to 255, to (B, H / stride, W / stride, C) features."""

    architecture: str
    stages: int
    rounded: bool = False  # most products are then in bfloat16, which a recent CPU does twice as fast

    @property
    def stride(self) -> int:
        return 2 << self.stages

    @nn.compact
    def __call__(self, pixels: jax.Array) -> jax.Array:
        x = (pixels[..., ::-1].astype(jnp.float32) - IMAGENET_MEAN) / IMAGENET_SPREAD
        return self.vgg(x) if self.architecture == "vgg16" else self.resnet(x)

    def conv(self, name: str, x: jax.Array, channels: int, size: int, stride: int = 1) -> jax.Array:
        layer = RoundedConv if self.rounded and (size == 1 or x.shape[-1] >= WIDE) else nn.Conv
        return layer(channels, (size, size), stride, padding=size // 2, name=name)(x)

    def resnet(self, x: jax.Array) -> jax.Array:
        x = nn.max_pool(nn.relu(self.conv("conv1", x, 64, 7, 2)), (3, 3), (2, 2), ((1, 1), (1, 1)))
        for stage, blocks in enumerate(RESNET_BLOCKS[self.architecture][: self.stages]):
            for block in range(blocks):
                x = self.residual(f"layer{stage + 1}.{block}", x, 64 << stage, 2 if stage and not block else 1)
        return x

    def residual(self, name: str, x: jax.Array, width: int, stride: int) -> jax.Array:
        layers = [(width, 3, stride), (width, 3, 1)]
        if self.architecture == "resnet50":
            layers = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
        y = x
        for k, layer in enumerate(layers):
            y = self.conv(f"{name}.conv{k + 1}", nn.relu(y) if k else y, *layer)
        if x.shape != y.shape:
            x = self.conv(f"{name}.downsample.0", x, y.shape[-1], 1, stride)
        return nn.relu(x + y)

    def vgg(self, x: jax.Array) -> jax.Array:
        index = 0  # timm counts the activations and the pooling as layers
        for block, layers in enumerate(VGG_LAYERS[: self.stages + 1]):
            for _ in range(layers):
                x = nn.relu(self.conv(f"features.{index}", x, min(64 << block, 512), 3))
                index += 2
            x = nn.max_pool(x, (2, 2), (2, 2))
            index += 1
        return x


def rounded_dot(x: jax.Array, kernel: jax.Array, *_: Any, **__: Any) -> jax.Array:
    """(N, C) times (C, D), with the factors in bfloat16 and the sums in float32."""
    factors = x.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
    return jnp.dot(*factors, precision="default", preferred_element_type=jnp.float32)


def rounded_convolution(x: jax.Array, kernel: jax.Array, strides: tuple[int, int], *_: Any, **__: Any) -> jax.Array:
    """A square, padded one as a `rounded_dot`, since XLA's own convolution on a CPU gains nothing from bfloat16."""
    (height, width), (down, across), size = x.shape[1:3], strides, len(kernel)
    margins = (size // 2, size // 2)
    padded = jnp.pad(x.astype(jnp.bfloat16), [(0, 0), margins, margins, (0, 0)])
    shifted = [padded[:, i : i + height : down, j : j + width : across] for i, j in np.ndindex(size, size)]
    patches = jnp.concatenate(shifted, axis=-1)
    sums = rounded_dot(patches.reshape(-1, patches.shape[-1]), kernel.reshape(-1, kernel.shape[-1]))
    return sums.reshape(*patches.shape[:-1], -1)


def _rounded_zeros(_key: jax.Array, shape: tuple[int, ...], _dtype: Any) -> jax.Array:
    """These layers are never trained. This only shows a loader which kernels it may store rounded."""
    return jnp.zeros(shape, jnp.bfloat16)


RoundedConv: Any = functools.partial(nn.Conv, conv_general_dilated=rounded_convolution, kernel_init=_rounded_zeros)
RoundedDense: Any = functools.partial(nn.Dense, dot_general=rounded_dot, kernel_init=_rounded_zeros)


def backbone_of(settings: VisionSettings) -> Backbone:
    return Backbone(settings.backbone, settings.backbone_stages)
