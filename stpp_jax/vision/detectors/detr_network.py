"""DETR, from *End-to-End Object Detection with Transformers*. Layers carry the names of the published weights."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from stpp_jax.checkpoints.model import Params, Release
from stpp_jax.layers import forward
from stpp_jax.vision.backbones import Backbone, RoundedDense
from stpp_jax.vision.imagenet import Need, folded_layer, locate, read_tensors

WIDTH, HEADS, HIDDEN, LAYERS, QUERIES = 256, 8, 2048, 6, 100
LOGITS = 92  # COCO's 91 ids, and then "no object"
TEMPERATURE = 10_000
NORM_EPSILON = 1e-5
BACKBONE_PREFIX = "model.backbone.conv_encoder.model."
NEED = Need("the built-in detector needs 167 MB of weights", "STPP_DETECTOR_DIR", "pass your own as --detector")


class Detr(nn.Module):
    """From one (H, W, 3) BGR picture to (QUERIES, LOGITS) logits and (QUERIES, 4) cx, cy, w, h in fractions of it."""

    rounded: bool = True  # as in `Backbone`. It moves a box by a ten-thousandth of the picture

    @nn.compact
    def __call__(self, pixels: jax.Array) -> tuple[jax.Array, jax.Array]:
        features = Backbone("resnet50", 4, self.rounded, name="backbone")(pixels[None])[0]
        places = sine_positions(*features.shape[:2])
        memory = self.dense("model.input_projection", features.reshape(len(places), -1))
        for layer in (f"model.encoder.layers.{k}" for k in range(LAYERS)):
            memory = self.attend(f"{layer}.self_attn", memory, places, memory, places)
            memory = self.feed_forward(layer, memory)
        queries = self.param("model.query_position_embeddings", nn.initializers.normal(1.0), (QUERIES, WIDTH))
        objects = jnp.zeros_like(queries)
        for layer in (f"model.decoder.layers.{k}" for k in range(LAYERS)):
            objects = self.attend(f"{layer}.self_attn", objects, queries, objects, queries)
            objects = self.attend(f"{layer}.encoder_attn", objects, queries, memory, places)
            objects = self.feed_forward(layer, objects)
        objects = self.norm("model.decoder.layernorm", objects)
        hidden = nn.relu(self.dense("bbox_predictor.layers.0", objects))
        hidden = nn.relu(self.dense("bbox_predictor.layers.1", hidden))
        boxes = nn.sigmoid(self.dense("bbox_predictor.layers.2", hidden, 4))
        return self.dense("class_labels_classifier", objects, LOGITS), boxes

    def attend(
        self, name: str, x: jax.Array, positions: jax.Array, source: jax.Array, source_positions: jax.Array
    ) -> jax.Array:
        """`x` reads `source`. Their positions go into the queries and the keys, and not into the values."""

        def heads(part: str, inputs: jax.Array) -> jax.Array:
            return self.dense(f"{name}.{part}_proj", inputs).reshape(len(inputs), HEADS, -1).swapaxes(0, 1)

        query, key, value = heads("q", x + positions), heads("k", source + source_positions), heads("v", source)
        weights = nn.softmax(query / np.sqrt(WIDTH / HEADS) @ key.swapaxes(1, 2))
        read = (weights @ value).swapaxes(0, 1).reshape(x.shape)
        return self.norm(f"{name}_layer_norm", x + self.dense(f"{name}.out_proj", read))

    def feed_forward(self, layer: str, x: jax.Array) -> jax.Array:
        dense = RoundedDense if self.rounded else nn.Dense
        hidden = nn.relu(dense(HIDDEN, name=f"{layer}.fc1")(x))
        return self.norm(f"{layer}.final_layer_norm", x + dense(WIDTH, name=f"{layer}.fc2")(hidden))

    def dense(self, name: str, x: jax.Array, width: int = WIDTH) -> jax.Array:
        return nn.Dense(width, name=name)(x)

    def norm(self, name: str, x: jax.Array) -> jax.Array:
        return nn.LayerNorm(NORM_EPSILON, name=name)(x)


def sine_positions(rows: int, columns: int) -> jax.Array:
    """(rows × columns, WIDTH): the sines and cosines of each cell's y and then its x, which both end at 2π."""
    frequencies = TEMPERATURE ** -np.linspace(0, 1, WIDTH // 4, endpoint=False)
    cells = jnp.indices((rows, columns)).reshape(2, -1).T + 1
    angles = 2 * np.pi * (cells / np.array([rows, columns]))[..., None] * frequencies
    return jnp.stack([jnp.sin(angles), jnp.cos(angles)], axis=-1).reshape(-1, WIDTH)


@functools.partial(jax.jit, static_argnums=0)
def predict(network: Detr, params: Params, pixels: jax.Array) -> tuple[jax.Array, jax.Array]:
    """As `Detr`, with chances in place of logits."""
    logits, boxes = forward(network, params, pixels)
    return jax.nn.softmax(logits), boxes


@functools.cache
def published_weights(network: Detr, release: Release) -> Params:
    """On the device."""
    tensors = read_tensors(release, locate(release, NEED))
    backbone = {name.removeprefix(BACKBONE_PREFIX): tensor for name, tensor in tensors.items()}

    def layer(name: str, shapes: Params) -> Params:
        if name == "backbone":
            return {each: folded_layer(backbone, each) for each in shapes}
        weight, bias = tensors[f"{name}.weight"], tensors.get(f"{name}.bias")
        if bias is None:
            return weight
        return {"scale": weight, "bias": bias} if "scale" in shapes else {"kernel": weight.squeeze().T, "bias": bias}

    layers = jax.eval_shape(network.init, jax.random.key(0), np.zeros((32, 32, 3)))["params"]
    params = {name: layer(name, shapes) for name, shapes in layers.items()}
    return {"params": jax.tree.map(lambda array, like: jax.device_put(array.astype(like.dtype)), params, layers)}
