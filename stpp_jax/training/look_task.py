"""Training the second look and the Siamese network, which share a backbone."""

import functools
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn

from stpp_jax.checkpoints.model import Array, Model, Params
from stpp_jax.layers import forward
from stpp_jax.networks.batching import map_rows
from stpp_jax.settings.vision import VisionSettings
from stpp_jax.training.crops import TREATMENTS, CropLabels, labelled_crops
from stpp_jax.training.examples import Example, fingerprint
from stpp_jax.training.labels import CORRECTABLE_IOU
from stpp_jax.training.loop import Carry, Task
from stpp_jax.training.scorer_task import offset_error
from stpp_jax.vision import networks
from stpp_jax.vision.imagenet import backbone_params
from stpp_jax.vision.networks import CORRECTION, DOUBT, PERSON, VISIBLE, PairClassifier, SecondLook
from tracking.io.atomic import replacing
from tracking.linking.appearance import whitening

CROPS_PER_TRIPLET = 8
DROPOUT = 0.3
PERSON_IOUS = (0.4, 0.6)  # between which a box comes to be on a person
CLEAR_VIEW = 0.4
DECAY = 5.0  # times the usual weight decay, since the head would soon know its few people by heart
BACKBONE_PACE = 0.01  # a backbone that is tuned learns this much slower than the heads
Crops = tuple[tuple[np.ndarray, ...], CropLabels]  # what the networks read of each crop, and its labels

_perceive = jax.jit(networks.perceive, static_argnums=0)
_describe = jax.jit(lambda inputs: networks.describe(*inputs))


def crops_of(example: Example, model: Model, cache: Path) -> Crops:
    """Features and colours, and the pixels too if the backbone is tuned. Runs and folds share them through `cache`."""
    vision, training = model.settings.vision, model.settings.training
    network = vision.backbone, model.backbone, vision.backbone_stages, vision.crop_height
    digest = fingerprint([example], (*network, training.look_crops, training.seed), training.tune_backbone)
    path = cache / f"{digest}.npz"
    if not path.exists():
        rng = np.random.default_rng([training.seed, int(digest[:8], 16)])
        pixels, labels = labelled_crops(example, training.look_crops, vision.crop_height, rng)
        features, colours = map_rows(functools.partial(_perceive, vision, backbone_params(model)), pixels, block=16)
        pixels = pixels if training.tune_backbone else pixels[:, :0]
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, features.astype(np.float16), colours.astype(np.float16), pixels, *labels)
    arrays = list(np.load(path, allow_pickle=False).values())
    return tuple(arrays[:3]), CropLabels(*arrays[3:])


def verdict_loss(verdicts: jax.Array, labels: CropLabels) -> jax.Array:
    error = offset_error(verdicts[:, CORRECTION], labels.offsets)
    on_person = jnp.interp(labels.overlap, np.array(PERSON_IOUS), np.arange(2.0))
    person = optax.sigmoid_binary_cross_entropy(verdicts[:, PERSON], on_person)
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
        good = np.flatnonzero((labels.overlap > PERSON_IOUS[1]) & (labels.visible > CLEAR_VIEW) & (labels.weight > 0))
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


class Batch(NamedTuple):
    """Inputs are features, colours and pixels."""

    inputs: tuple[Array, ...]
    labels: CropLabels
    kept: Array  # the channels that dropout leaves
    triplets: tuple[Array, ...]  # the inputs of three crops each
    same: Array


def look_task(crops: list[Crops], model: Model) -> Task:
    vision, training = model.settings.vision, model.settings.training
    videos = np.repeat(np.arange(len(crops)), [len(labels.weight) for _, labels in crops])
    inputs, labels = jax.tree.map(lambda *columns: np.concatenate(columns), *crops)
    triplets, key = Triplets(labels, videos), jax.random.key(training.seed)
    descriptions = map_rows(_describe, [column[triplets.rows] for column in inputs[:2]], block=256)
    params = {
        "head": SecondLook().init(key, inputs[0][:1].astype(np.float32)),
        "siamese": first_projection(descriptions, triplets.people, vision.look_size),
    }
    # Left to learn, the projection does worse than it starts. The paper's classifier needs it to.
    paces = {"head": 1.0, "siamese": float(vision.comparison == "concatenate")}
    if training.tune_backbone:
        params["backbone"], paces["backbone"] = jax.device_get(backbone_params(model)), BACKBONE_PACE
    if paces["siamese"] or training.tune_backbone:  # otherwise the pairs have nothing to teach
        params["matcher"], paces["matcher"] = Matcher(vision.comparison).init(key, *np.ones((2, vision.look_size))), 1.0
    crop_count, pair_count = CROPS_PER_TRIPLET * training.batch_size, training.batch_size

    def batch(step: int) -> Batch:
        rng = np.random.default_rng([training.seed, step])
        rows = rng.integers(len(videos), size=crop_count)
        drawn, same = triplets.draw(rng, pair_count)
        kept = (rng.random((crop_count, 1, 1, inputs[0].shape[-1])) > DROPOUT) / np.float32(1 - DROPOUT)
        chosen_inputs, chosen_labels = jax.tree.map(lambda column: column[rows], (inputs, labels))
        return Batch(chosen_inputs, chosen_labels, kept, tuple(column[drawn] for column in inputs), same)

    return Task(params, functools.partial(_loss, vision), batch, training.look_steps, paces=paces, decay=DECAY)


def _loss(vision: VisionSettings, params: Params, carry: Carry, batch: Batch) -> tuple[jax.Array, Carry]:
    def read(features: jax.Array, colours: jax.Array, pixels: jax.Array) -> tuple[jax.Array, jax.Array]:
        if "backbone" in params:
            return networks.perceive(vision, params["backbone"], pixels)
        return features.astype(jnp.float32), colours.astype(jnp.float32)

    def embed(triplet: tuple[jax.Array, ...]) -> jax.Array:
        return networks.project(params["siamese"], networks.describe(*read(*triplet)))

    verdicts = forward(SecondLook(), params["head"], read(*batch.inputs)[0], batch.kept)
    loss = verdict_loss(verdicts, batch.labels).mean()
    if "matcher" in params:
        vectors = jax.vmap(embed)(batch.triplets)
        logits = forward(Matcher(vision.comparison), params["matcher"], vectors[:, (0, 0)], vectors[:, 1:])
        loss += optax.softmax_cross_entropy_with_integer_labels(logits, batch.same.astype(int)).mean()
    return loss, carry
