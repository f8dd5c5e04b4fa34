"""Times the built-in detector's network against the same model in PyTorch, and says how far their answers differ.

python benchmarks/detector.py PICTURE
"""

import sys
import time

import cv2
import jax
import numpy as np
import torch
from transformers import DetrForObjectDetection

from stpp_jax.vision.backbones import IMAGENET_MEAN, IMAGENET_SPREAD
from stpp_jax.vision.detectors.detr import RELEASE, SIZE, fitted
from stpp_jax.vision.detectors.detr_network import Detr, predict, published_weights
from tracking.metrics.evaluation import format_table

ROUNDS = 5
DEVICE = "cuda" if jax.default_backend() == "gpu" else "cpu"


def pytorch(pixels, dtype):
    """Eager and channels-last."""
    model = DetrForObjectDetection.from_pretrained(RELEASE.repository, revision=RELEASE.revision)
    model = model.eval().to(DEVICE, memory_format=torch.channels_last)
    batch = torch.tensor((pixels[None, ..., ::-1] - IMAGENET_MEAN) / IMAGENET_SPREAD, device=DEVICE).permute(0, 3, 1, 2)

    def run():
        with torch.inference_mode(), torch.autocast(DEVICE, torch.bfloat16, enabled=dtype == torch.bfloat16):
            output = model(pixel_values=batch)
        return output.logits[0].float().softmax(-1).cpu().numpy(), output.pred_boxes[0].float().cpu().numpy()

    return run


def ours(pixels, rounded):
    weights = published_weights(Detr(rounded), RELEASE)
    return lambda: jax.device_get(predict(Detr(rounded), weights, pixels))


def seconds(run):
    """On the wall and of all cores."""
    start = time.perf_counter(), time.process_time()
    run()
    return time.perf_counter() - start[0], time.process_time() - start[1]


def main(path):
    picture = cv2.imread(path)
    pixels = fitted(picture, SIZE)
    runs = {
        "PyTorch": pytorch(pixels, torch.float32),
        "PyTorch, autocast to bfloat16": pytorch(pixels, torch.bfloat16),
        "stpp in float32": ours(pixels, rounded=False),
        "stpp": ours(pixels, rounded=True),
    }
    answers = [run() for run in runs.values()]
    times = np.min([list(map(seconds, runs.values())) for _ in range(ROUNDS)], axis=0)
    (true_chances, true_boxes), table = answers[0], {}
    found = true_chances[:, -1] < 0.5
    for name, (chances, boxes), (wall, cpu) in zip(runs, answers, times, strict=True):
        table[name] = {
            "s": f"{wall:.2f}",
            "CPU s": f"{cpu:.2f}",
            "mean error of a chance": f"{abs(chances - true_chances).max(axis=1)[found].mean():.1g}",
            "of a box, in pixels": f"{(abs(boxes - true_boxes) * np.tile(picture.shape[1::-1], 2))[found].mean():.1g}",
        }
    print(format_table(table))


if __name__ == "__main__":
    main(sys.argv[1])
