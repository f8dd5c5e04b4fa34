"""Each backbone's distance from timm's outputs, its cost, and how well the heads on it do on unseen videos."""

import argparse
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import timm
import torch

from stpp_jax import runtime
from stpp_jax.checkpoints.model import Model
from stpp_jax.layers import forward
from stpp_jax.settings import Settings
from stpp_jax.training.crossval import SCORED, shows
from stpp_jax.training.examples import read_examples
from stpp_jax.training.look_task import Triplets, crops_of, look_task
from stpp_jax.training.loop import fit
from stpp_jax.vision.backbones import IMAGENET_MEAN, IMAGENET_SPREAD, Backbone
from stpp_jax.vision.imagenet import RELEASES, imagenet_weights
from stpp_jax.vision.networks import PERSON, SecondLook, describe, project
from tracking.metrics.evaluation import format_table
from tracking.metrics.precision import average_precision

HELD_OUT = ["02", "13"]


def distance_from_timm(name):
    """The largest difference after all four stages, as a share of the largest feature."""
    pixels = np.random.default_rng(0).integers(0, 256, (1, 128, 96, 3), np.uint8)
    theirs = timm.create_model(RELEASES[name].repository.removeprefix("timm/"), pretrained=True).eval()
    with torch.no_grad():
        given = torch.tensor((pixels[..., ::-1] - IMAGENET_MEAN) / IMAGENET_SPREAD).permute(0, 3, 1, 2)
        expected = theirs.forward_features(given).permute(0, 2, 3, 1).numpy()
    backbone = Backbone(name, 4)
    return abs(backbone.apply(imagenet_weights(backbone), pixels) - expected).max() / expected.max()


def milliseconds_a_crop(name):
    backbone, pixels = Backbone(name, 2), np.zeros((4, 64, 32, 3), np.uint8)
    run, weights = jax.jit(backbone.apply), jax.device_put(imagenet_weights(backbone))
    run(weights, pixels).block_until_ready()
    start = time.process_time()
    for _ in range(25):
        run(weights, pixels).block_until_ready()
    return 10 * (time.process_time() - start)


def accuracy(name, examples, folder):
    """AP for boxes that are off a person, and for pairs of crops that show the same one."""
    settings = Settings().changed(backbone=name, look_crops=2400, look_steps=800)
    taught, unseen = (
        [crops_of(e, Model(settings), folder) for e in examples if shows(e.name, HELD_OUT) == held]
        for held in (False, True)
    )
    params = fit(look_task(taught, Model(settings)), settings.training, folder / name)
    (features, colours, _), labels = jax.tree.map(lambda *columns: np.concatenate(columns, dtype=np.float32), *unseen)
    verdicts = np.asarray(forward(SecondLook(), params["head"], features))[labels.weight > 0, PERSON]
    videos = np.repeat(np.arange(len(unseen)), [len(each.weight) for _, each in unseen])
    trios, same = Triplets(labels, videos).draw(np.random.default_rng(0), 20_000)
    vectors = np.asarray(project(params["siamese"], describe(features, colours)))
    distances = np.square(vectors[trios[:, :1]] - vectors[trios[:, 1:]]).sum(axis=-1)
    return {
        "box AP": 100 * average_precision(1.0 * (labels.overlap < 0.5)[labels.weight > 0], -verdicts),
        "pair AP": 100 * average_precision(1.0 * same[distances > 0], -distances[distances > 0]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=Path)
    runtime.cache_compiled_code()
    videos = {e.frames.path.resolve(): e for e in read_examples([parser.parse_args().data_root / SCORED]) if e.frames}
    table = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in RELEASES:
            table[name] = {"from timm": f"{distance_from_timm(name):.0e}", "ms a crop": milliseconds_a_crop(name)}
            table[name] |= accuracy(name, list(videos.values()), Path(folder))
    print(format_table(table, decimals=1))


if __name__ == "__main__":
    main()
