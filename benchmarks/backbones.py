"""Published backbones as appearance vectors: what a crop costs, and how often a stranger passes for the right person.

The crops are those of detections on labelled people, some 0.4 s apart. Each video's metric is fitted to tracklets that
are cut to a second. A crop is then compared with its own person and the others 1.5 to 3 s later.
All backbones run in PyTorch, on one core. The distance of our Flax ones from timm's is printed too.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
import transformers

from stpp_jax.vision import embeddings
from stpp_jax.vision.backbones import IMAGENET_MEAN, IMAGENET_SPREAD, Backbone
from stpp_jax.vision.crops import crops
from stpp_jax.vision.imagenet import RELEASES, imagenet_weights
from tracking.association.metric import unit
from tracking.io.annotations import in_sequence
from tracking.io.sequences import read_sequence
from tracking.io.truth import read_truth
from tracking.linking.appearance import in_own_metric
from tracking.metrics.evaluation import format_table
from tracking.metrics.matching import counted, match

STEP_SECONDS, LONGEST_SECONDS, LAG_SECONDS = 0.4, 30, (1.5, 3)
CROP_SIDE = 96


def normalised(pixels):
    return torch.tensor((pixels[..., ::-1] - IMAGENET_MEAN) / IMAGENET_SPREAD).permute(0, 3, 1, 2)


def distance_from_timm(name):
    """The largest difference after all four stages, as a share of the largest feature."""
    pixels = np.random.default_rng(0).integers(0, 256, (1, 128, 96, 3), np.uint8)
    theirs = timm.create_model(RELEASES[name].repository.removeprefix("timm/"), pretrained=True).eval()
    expected = theirs.forward_features(normalised(pixels)).permute(0, 2, 3, 1).numpy()
    backbone = Backbone(name, 4)
    return abs(backbone.apply(imagenet_weights(backbone), pixels) - expected).max() / expected.max()


def convolutional(name, stage):
    network = timm.create_model(name, pretrained=True, features_only=True, out_indices=[stage]).eval()
    return lambda x: network(x)[0].permute(0, 2, 3, 1)


def dinov2():
    network = transformers.AutoModel.from_pretrained("facebook/dinov2-small").eval()
    return lambda x: network(x).last_hidden_state[:, 1:].unflatten(1, (x.shape[2] // 14, -1))


BACKBONES = {  # how to load each, and the side of its crops
    "ResNet-18, one stage (ours)": (lambda: convolutional("resnet18.a1_in1k", 1), embeddings.SIDE),
    "ResNet-18, two stages": (lambda: convolutional("resnet18.a1_in1k", 2), 48),
    "ResNet-50, one stage": (lambda: convolutional("resnet50.a1_in1k", 1), 32),
    "MobileNetV4, two stages": (lambda: convolutional("mobilenetv4_conv_small.e2400_r224_in1k", 2), 64),
    "DINOv2 small": (dinov2, 56),
}


def samples(folder):
    """Detections with their people's identities, their times in seconds, and their crops."""
    sequence = read_sequence(folder)
    truth, fps, table = read_truth(in_sequence(folder), sequence).boxes, sequence.video.fps, sequence.detections
    people = truth[counted(truth)]
    table = table.replace(ids=np.append(people.ids, -1)[match(table, people)])
    table = table[(table.ids >= 0) & (table.frames % round(STEP_SECONDS * fps) == 0)]
    table = table[table.frames < LONGEST_SECONDS * fps]
    frames = np.unique(table.frames)
    pixels = [
        crops(picture, table.boxes[table.frames == frame], (CROP_SIDE, CROP_SIDE))
        for frame, picture in zip(frames, sequence.frames.read(frames), strict=True)
    ]
    return table.ids, table.frames / fps, np.concatenate(pixels)


def resized(pixels, side):
    return np.stack([cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA) for crop in pixels])


def confusion(vectors, ids, seconds, calibrated=True):
    """The per cent of strangers that look more like a crop than its own person does, in the same later frame."""
    tracklets = np.unique(ids * LONGEST_SECONDS + seconds.astype(int), return_inverse=True)[1]
    vectors = in_own_metric(unit(vectors), tracklets, np.ones(len(ids))) if calibrated else unit(vectors)
    cosines, lags, same = vectors @ vectors.T, seconds - seconds[:, None], ids == ids[:, None]
    early, late = np.nonzero(same & (lags > LAG_SECONDS[0]) & (lags < LAG_SECONDS[1]))
    strangers = (lags[late] == 0) & ~same[late]
    return 100 * (strangers & (cosines[early] > cosines[early, late, None])).sum() / strangers.sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", type=Path, nargs="+", help="with frames and ground truth")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    videos = [samples(folder) for folder in parser.parse_args().sequences]
    colours = [np.asarray(embeddings.colours_of(resized(pixels, embeddings.SIDE))) for *_, pixels in videos]

    def mean_confusion(vectors, **how):
        return np.mean([confusion(each, *video[:2], **how) for each, video in zip(vectors, videos, strict=True)])

    def row(vectors, with_colours, milliseconds):
        figures = milliseconds, mean_confusion(vectors, calibrated=False), *map(mean_confusion, (vectors, with_colours))
        return dict(zip(("ms a crop", "plain cosine", "video's metric", "with colours"), figures, strict=True))

    table = {"Colours alone": row(colours, colours, 0.0)}
    for name, (load, side) in BACKBONES.items():
        network, inputs = load(), [normalised(resized(pixels, side)) for *_, pixels in videos]
        start = time.process_time()
        maps = [torch.cat([network(batch) for batch in each.split(32)]).numpy() for each in inputs]
        milliseconds = 1000 * (time.process_time() - start) / sum(map(len, inputs))
        # The pooling is for features that are never negative, so a signed one counts as two.
        maps = [np.concatenate([x, -x], axis=-1).clip(0) if x.min() < 0 else x for x in maps]
        shapes = [np.asarray(embeddings.shapes_of(each)) for each in maps]
        table[name] = row(shapes, list(map(np.hstack, zip(shapes, colours, strict=True))), milliseconds)
    print(format_table(table, decimals=2))
    for name in RELEASES:
        print(f"{name} differs from timm's by {distance_from_timm(name):.0e} of the largest feature")


if __name__ == "__main__":
    main()
