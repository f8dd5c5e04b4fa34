"""Tables I to III of the point-process paper, for its own method with small networks, on one split. It resumes.

With --frames: the image stream against none, on the videos that have frames.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from stpp_jax import offline, runtime, step
from stpp_jax.checkpoints.model import Model
from stpp_jax.commands import cli
from stpp_jax.point_process import grid
from stpp_jax.point_process.ratings import NOISY, apply_ratings
from stpp_jax.point_process.scans import unit_boxes
from stpp_jax.settings import Settings
from stpp_jax.training.crossval import SCORED, shows
from stpp_jax.training.dataset import Dataset
from stpp_jax.training.examples import read_examples
from stpp_jax.training.labels import label_detections
from stpp_jax.training.loop import fit
from stpp_jax.training.process_task import Clips, process_task
from stpp_jax.training.validation import precision_of, process_pass, verdicts_of
from stpp_jax.vision.image_stream import features_of_video
from tracking.metrics.benchmark import figures, tally
from tracking.metrics.evaluation import format_table
from tracking.metrics.precision import average_precision
from tracking.scores import new_history

HELD_OUT = ["02", "10", "13"]
PAPER = Path(__file__).parents[1] / "launch/configs/paper.cfg"
SCHEDULE = {"channels": 8, "clip_length": 3, "process_steps": 1200, "batch_size": 24, "copies": 120}
SCHEDULE |= {"learning_rate": 0.006, "decay_every": 0, "backbone": "resnet18", "scenery_seconds": 0.2}
VARIANTS = {
    "sync_async": {},
    "sync": {"streams": "sync"},
    "independent": {"streams": "independent"},
    "exponential_decay": {"decay": "exponential"},
    "sigmoid": {"activation": "sigmoid"},
    "biased_relu": {"activation": "biased_relu"},
    "elu": {"activation": "elu"},
    "cross_entropy": {"loss": "cross_entropy"},
    "squared_error": {"loss": "squared_error"},
    "true_events": {"label_share": 1.0},
}
WITH_FRAMES = {"without_image": {"streams": "sync"}, "with_image": {"streams": "sync", "image_stream": True}}
BOTH_WAYS = ("sync_async", "true_events")  # these are also scored with the true past events
TRACKERS = {
    "paper's": {},
    "ungated": {"min_score": 0.0, "start_score": 0.0},  # Section III-B names no threshold on the scores
    "baseline": {"linker": "softassign"},
}


def paper_settings():
    options = cli.define_settings(*vars(Settings()))
    cli.FLAGS(["", f"--flagfile={PAPER}"])
    return Settings().changed(**options() | SCHEDULE | {"image_stream": False})


def with_pictures(examples, model):
    """Only the image stream reads the pictures here, and a video's three detectors share them."""
    features = {}
    for example in examples:
        if (name := example.name.rpartition("-")[0]) not in features:
            features[name] = features_of_video(model, example.frames)
        yield example._replace(video=example.video._replace(image_features=features[name]))


def without_pictures(examples):
    return [example._replace(video=example.video._replace(image_features=None)) for example in examples]


def trained(settings, data, folder):
    excerpts = data.excerpts if settings.process.image_stream else without_pictures(data.excerpts)
    model = Model(settings)
    task = process_task(model, Clips(excerpts, data.marks(()), data.labels, settings.training))
    return model.with_part("process", fit(task, settings.training, folder))


def tracking_figures(settings, examples, kept):
    """Of each example's `kept` detections: the MOTA of each tracker, and the other figures of the paper's."""
    found = {}
    for name, options in TRACKERS.items():
        model = Model(settings.changed(**options))
        tracks = (
            offline.track_window(model, {}, boxes, each.video) for each, boxes in zip(examples, kept, strict=True)
        )
        found[name] = figures([tally(boxes, each.truth) for each, boxes in zip(examples, tracks, strict=True)])
    deleted = 1 - sum(map(len, kept)) / sum(len(example.detections) for example in examples)
    row = {f"MOTA {name}": found[name]["MOTA"] for name in TRACKERS}
    return row | {name: found["paper's"][name] for name in ("MOTP", "MT%", "ML%")} | {"deleted %": 100 * deleted}


def process_figures(model, examples, labels, forced=False):
    examples = examples if model.settings.process.image_stream else without_pictures(examples)
    start, passes = time.process_time(), []
    for example, truth in zip(examples, labels, strict=True):
        passes.append(process_pass(model, example.detections, example.video, truth, forced))
    speed = sum(example.video.length for example in examples) / (time.process_time() - start)
    ratings = [each.ratings for each in passes]
    cells, boxes = [each.cells for each in passes], list(map(verdicts_of, labels, ratings))
    rated = (example.detections.replace(ratings=each) for example, each in zip(examples, ratings, strict=True))
    kept = [apply_ratings(detections, model.settings.process) for detections in rated]
    return tracking_figures(model.settings, examples, kept) | {
        "box AP": 100 * precision_of(boxes),
        "base rate": 100 * float(np.concatenate(boxes)[:, 0].mean()),
        "cell AP": 100 * precision_of(cells),
        "cell base rate": 100 * float(np.concatenate(cells)[:, 0].mean()),
        "frames/CPU s": round(speed),
    }


def perfect_ratios(example, labels, settings):
    """(N,): what the ratio rule makes of the very map that the loss aims at."""
    video, ratios = example.video, []
    boxes = unit_boxes(example.detections.boxes, video.width, video.height)[None]
    for rows in example.detections.frame_slices(video.length):
        coverage = grid.cover(boxes[:, rows], settings.grid_height, settings.grid_width)
        votes = 1 / coverage.area.clip(min=1e-9)[..., None]
        noisy, everyone = (grid.paint(coverage, votes * each) for each in (labels.events[rows, :1], 1))
        ratios.append(grid.pool(coverage, noisy / everyone.clip(min=1e-9))[0, :, 0])
    return np.concatenate(ratios)


def references(settings, examples, labels):
    """What the variants stand between."""
    tables, truths = [example.detections for example in examples], np.concatenate([each.events for each in labels])
    counted = np.concatenate([each.weight for each in labels]) > 0
    rng, threshold = np.random.default_rng(0), settings.process.event_threshold
    ratios = {
        "no filter": [np.zeros(len(table)) for table in tables],
        "chance": [1.0 * (rng.random(len(table)) < truths[counted, NOISY].mean()) for table in tables],
        "perfect map": [perfect_ratios(*pair, settings.process) for pair in zip(examples, labels, strict=True)],
    }
    for name, found in ratios.items():
        kept = [table[ratio <= threshold] for table, ratio in zip(tables, found, strict=True)]
        precision = average_precision(truths[counted, NOISY], np.concatenate(found)[counted])
        yield name, tracking_figures(settings, examples, kept) | {"box AP": 100 * precision}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=Path)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("variants", nargs="*", help=f"any of {', '.join(VARIANTS)}; all, if none is named")
    parser.add_argument("--frames", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    runtime.cache_compiled_code()
    paper, variants = paper_settings().changed(seed=args.seed), WITH_FRAMES if args.frames else VARIANTS
    examples = read_examples([args.data_root / SCORED], args.frames)
    if args.frames:
        examples = list(with_pictures([example for example in examples if example.frames], Model(paper)))
    taught, unseen = ([each for each in examples if shows(each.name, HELD_OUT) == held] for held in (False, True))
    data = Dataset(taught, Model(paper))
    unseen = [each._replace(detections=step.admit(new_history(), each.detections, True)) for each in unseen]
    labels = [label_detections(each.detections, each.truth, paper.training.noisy_rule) for each in unseen]
    table = dict(references(paper, unseen, labels))
    for name in args.variants or variants:
        model = trained(paper.changed(**variants[name]), data, args.output_dir / f"{name}-{args.seed}")
        table[name] = process_figures(model, unseen, labels)
        if name in BOTH_WAYS:
            table[f"{name}, given true events"] = process_figures(model, unseen, labels, forced=True)
        print(format_table(table, decimals=1), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
