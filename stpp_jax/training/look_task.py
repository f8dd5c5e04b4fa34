"""Training the second look and the Siamese network, which share a backbone."""

import functools
import math
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn

from stpp_jax.batching import map_rows
from stpp_jax.checkpoints.model import Params
from stpp_jax.layers import forward
from stpp_jax.settings import Settings, VisionSettings
from stpp_jax.training.crops import TREATMENTS, CropLabels, labelled_crops
from stpp_jax.training.examples import CORRECTABLE_IOU, Example, fingerprint
from stpp_jax.training.loop import Carry, Task
from stpp_jax.training.rating_tasks import offset_error
from stpp_jax.vision import networks
from stpp_jax.vision.imagenet import imagenet_weights
from stpp_jax.vision.networks import CORRECTION, DOUBT, PERSON, VISIBLE, PairClassifier, SecondLook
from tracking.io.atomic import replacing
from tracking.linking.likeness import whitening

BATCH_CROPS = 128
BATCH_PAIRS = 16
DROPOUT = 0.3
DECAY = 5.0  # times the usual weight decay, since the head would soon know its few people by heart
BACKBONE_PACE = 0.01  # a backbone that is tuned learns this much slower than the heads
Crops = tuple[tuple[np.ndarray, ...], CropLabels]  # what the networks read of each crop, and its labels

_perceive = jax.jit(networks.perceive, static_argnums=0)
_describe = jax.jit(lambda _, features, colours: networks.describe(features, colours))


def crops_of(example: Example, settings: Settings, cache: Path) -> Crops:
    """Features and colours, and the pixels too if the backbone is tuned. Runs and folds share them through `cache`."""
    vision, training = settings.vision, settings.training
    shape = vision.backbone, vision.backbone_stages, vision.crop_height, training.look_crops, training.seed
    path = cache / f"{fingerprint([example], shape, training.tune_backbone)}.npz"
    if not path.exists():
        rng = np.random.default_rng([training.seed, int(path.stem[:8], 16)])
        pixels, labels = labelled_crops(example, training.look_crops, vision.crop_height, rng)
        backbone = jax.device_put(imagenet_weights(networks.backbone_of(vision)))
        features, colours = map_rows(functools.partial(_perceive, vision), backbone, pixels, block=16)
        inputs = (
            features.astype(np.float16),
            colours.astype(np.float16),
            pixels[:, : None if training.tune_backbone else 0],
        )
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, *inputs, *labels)
    arrays = list(np.load(path, allow_pickle=False).values())
    return tuple(arrays[:3]), CropLabels(*arrays[3:])


def verdict_loss(verdicts: jax.Array, labels: CropLabels) -> jax.Array:
    error = offset_error(verdicts[:, CORRECTION], labels.offsets)
    person = optax.sigmoid_binary_cross_entropy(verdicts[:, PERSON], jnp.clip((labels.overlap - 0.4) / 0.2, 0, 1))
    visible = optax.sigmoid_binary_cross_entropy(verdicts[:, VISIBLE], labels.visible)
    doubt = optax.l2_loss(verdicts[:, DOUBT], jnp.log(2 * jax.lax.stop_gradient(error) + 0.05))
    return labels.weight * (person + (labels.overlap > CORRECTABLE_IOU) * (2 * jnp.log1p(2 * error) + visible + doubt))


class Matcher(nn.Module):
    """The Siamese network's two logits, for different and for the same."""

    comparison: str

    @nn.compact
    def __call__(self, a: jax.Array, b: jax.Array) -> jax.Array:
        return nn.Dense(2)(nn.relu(PairClassifier(self.comparison)(a, b)))


class Triplets:
    """Draws a good crop, another of the same person, and one of anybody from the same video and treatment."""

    def __init__(self, labels: CropLabels, videos: np.ndarray) -> None:
        good = np.flatnonzero((labels.overlap > 0.6) & (labels.visible > 0.4) & (labels.weight > 0))
        groups = (videos * TREATMENTS + labels.treatment)[good]
        people = np.unique(np.stack([groups, labels.identity[good]], axis=1), axis=0, return_inverse=True)[1]
        order = np.argsort(people, kind="stable")
        self.rows, self.people, self.groups = good[order], people[order], groups[order]

    def draw(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """(count, 3) rows, and (count, 2) whether the second and the third show the person of the first."""
        first = rng.integers(len(self.rows), size=count)
        others = [
            rng.integers(np.searchsorted(keys, keys[first]), np.searchsorted(keys, keys[first], "right"))
            for keys in (self.people, self.groups)
        ]
        return self.rows[np.stack([first, *others], axis=1)], (self.people[others] == self.people[first]).T


def first_projection(descriptions: np.ndarray, people: np.ndarray, size: int) -> Params:
    """Shrinks what varies among the crops of one person, and keeps the `size` directions that then vary most."""
    centre, matrix = descriptions.mean(axis=0), whitening(descriptions.astype(np.float64), people, np.ones(len(people)))
    spread = np.cov((descriptions - centre) @ matrix, rowvar=False, bias=True)
    matrix = (matrix @ np.linalg.eigh(spread)[1])[:, -size:]
    return {"centre": centre, "projection": np.pad(matrix, ((0, 0), (0, size - matrix.shape[1]))).astype(np.float32)}


def look_task(crops: list[Crops], settings: Settings) -> Task:
    vision, training, key = settings.vision, settings.training, jax.random.key(settings.training.seed)
    videos = np.repeat(np.arange(len(crops)), [len(labels.weight) for _, labels in crops])
    inputs, labels = jax.tree.map(lambda *columns: np.concatenate(columns), *crops)
    triplets = Triplets(labels, videos)
    descriptions = map_rows(_describe, None, *(column[triplets.rows] for column in inputs[:2]), block=256)
    params = {
        "head": SecondLook().init(key, inputs[0][:1].astype(np.float32)),
        "siamese": first_projection(descriptions, triplets.people, vision.look_size),
        "matcher": Matcher(vision.comparison).init(key, *np.ones((2, vision.look_size))),
    }
    # Left to learn, the projection does worse than it starts. The paper's classifier needs it to.
    paces = {"head": 1.0, "matcher": 1.0, "siamese": float(vision.comparison == "concatenate")}
    if training.tune_backbone:
        params["backbone"], paces["backbone"] = imagenet_weights(networks.backbone_of(vision)), BACKBONE_PACE

    crop_count, pair_count = (math.lcm(count, jax.device_count()) for count in (BATCH_CROPS, BATCH_PAIRS))

    def batch(step: int) -> Any:
        rng = np.random.default_rng([training.seed, step])
        rows, (trios, same) = rng.integers(len(videos), size=crop_count), triplets.draw(rng, pair_count)
        kept = (rng.random((crop_count, 1, 1, inputs[0].shape[-1])) > DROPOUT) / np.float32(1 - DROPOUT)
        return *jax.tree.map(lambda x: x[rows], (inputs, labels)), kept, [x[trios] for x in inputs], same

    return Task(params, functools.partial(_loss, vision), batch, training.look_steps, paces=paces, decay=DECAY)


def _loss(vision: VisionSettings, params: Params, carry: Carry, batch: tuple) -> tuple[jax.Array, Carry]:
    def read(features: jax.Array, colours: jax.Array, pixels: jax.Array) -> tuple[jax.Array, jax.Array]:
        if "backbone" in params:
            return networks.perceive(vision, params["backbone"], pixels)
        return features.astype(jnp.float32), colours.astype(jnp.float32)

    inputs, labels, kept, trios, same = batch
    verdicts = forward(SecondLook(), params["head"], read(*inputs)[0], kept)
    vectors = jax.vmap(lambda trio: networks.project(params["siamese"], networks.describe(*read(*trio))))(trios)
    logits = forward(Matcher(vision.comparison), params["matcher"], vectors[:, (0, 0)], vectors[:, 1:])
    pairs = optax.softmax_cross_entropy_with_integer_labels(logits, same.astype(int))
    return verdict_loss(verdicts, labels).mean() + pairs.mean(), carry
