"""Tables I to III of the point-process paper, for its own method on one fold and a short schedule. It resumes.

With --frames: Tables II and III with the image stream and without, on the videos that have frames.
"""

import argparse
import time
from pathlib import Path

from stpp_jax import offline, runtime
from stpp_jax.checkpoints.model import Model
from stpp_jax.commands import cli
from stpp_jax.point_process.passes import predict
from stpp_jax.settings import Settings
from stpp_jax.training.crossval import SCORED, shows
from stpp_jax.training.examples import read_examples
from stpp_jax.training.run import train, with_image_features
from stpp_jax.training.validation import box_verdicts, cell_verdicts, precision_of
from tracking.metrics.benchmark import figures, tally
from tracking.metrics.evaluation import format_table
from tracking.scores import calibrate, new_history

HELD_OUT = ["02", "10", "13"]
PAPER = Path(__file__).parents[1] / "launch/configs/paper.cfg"
SCHEDULE = {"channels": 8, "clip_length": 6, "process_steps": 200, "batch_size": 8, "copies": 96}
SCHEDULE |= {"learning_rate": 0.02, "decay_every": 0, "backbone": "resnet18", "scenery_seconds": 0.5}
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
    "equation_11": {"loss": "likelihood"},
    "own_predictions": {"label_share": 0.0},
}
WITH_FRAMES = {
    f"{streams}{' with images' * images}": {"streams": streams, "image_stream": images}
    for streams in ("independent", "sync", "sync_async")
    for images in (False, True)
}


def paper_options():
    options = cli.define_settings(*vars(Settings()))
    cli.FLAGS(["", f"--flagfile={PAPER}"])
    return options()


def tracking_figures(model, examples, filter):
    row = {}
    for linker, columns in (("density_peaks", ("MOTA", "MOTP", "MT%", "ML%", "HOTA")), ("softassign", ("MOTA",))):
        variant = model.changed(linker=linker).using(filter=filter)
        found = figures([tally(offline.track_table(variant, e.detections, e.video), e.truth) for e in examples])
        row |= {(f"baseline {name}" if linker == "softassign" else name): found[name] for name in columns}
    return row


def process_figures(model, examples):
    row = {
        name: 100 * precision_of([verdicts(model, e) for e in examples])
        for name, verdicts in (("pixel AP", cell_verdicts), ("box AP", box_verdicts))
    }
    start = time.perf_counter()
    for example in examples:
        predict(model, {}, calibrate(new_history(), example.detections), example.video)
    return row | {"frames/s": round(sum(e.video.length for e in examples) / (time.perf_counter() - start))}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=Path)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("--frames", action="store_true")
    args = parser.parse_args()
    runtime.cache_compiled_code()
    examples = [e for e in read_examples([args.data_root / SCORED], args.frames) if e.frames or not args.frames]
    paper, table = Settings().changed(**paper_options() | SCHEDULE), {}
    # Only the image stream reads the pictures here.
    filmed = [with_image_features(example, Model(paper))._replace(frames=None) for example in examples]
    plain = [example._replace(frames=None) for example in examples]
    for name, options in (WITH_FRAMES if args.frames else VARIANTS).items():
        settings = paper.changed(**{"image_stream": False} | options)
        chosen = filmed if settings.process.image_stream else plain
        taught, unseen = ([e for e in chosen if shows(e.name, HELD_OUT) == held] for held in (False, True))
        model = train(taught, settings, args.output_dir / name)
        table[name] = tracking_figures(model, unseen, True) | process_figures(model, unseen)
    print(format_table({"no filter": tracking_figures(model, unseen, False)} | table, decimals=1))


if __name__ == "__main__":
    main()
