"""Tables I to III of the point-process paper, for its own method on one fold and a short schedule. It resumes."""

import argparse
import time
from pathlib import Path

from stpp_jax import pipeline, runtime
from stpp_jax.process.passes import rate
from stpp_jax.settings import Settings
from stpp_jax.training.crossval import SCORED, shows
from stpp_jax.training.material import read_examples
from stpp_jax.training.run import train
from stpp_jax.training.validation import box_verdicts, cell_verdicts, precision_of
from tracking.metrics.benchmark import figures, tally
from tracking.metrics.evaluation import format_table

HELD_OUT = ["02", "10", "13"]
METHOD = {"marks": "none", "noisy_rule": "no_overlap", "event_maps": 1, "loss": "paper_likelihood", "label_share": 1.0}
METHOD |= {"rating": "ratio", "sample_events": True, "backward": False, "linker": "density_peaks"}
SCHEDULE = {"process_steps": 200, "batch_size": 8, "copies": 96, "learning_rate": 0.02, "weight_decay": 0.0}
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


def tracking_figures(model, examples, filter):
    row = {}
    for linker, columns in (("density_peaks", ("MOTA", "MOTP", "MT%", "ML%", "HOTA")), ("softassign", ("MOTA",))):
        found = figures(
            [
                tally(pipeline.track(model.changed(linker=linker), e.detections, e.video, filter), e.truth)
                for e in examples
            ]
        )
        row |= {(f"baseline {name}" if linker == "softassign" else name): found[name] for name in columns}
    return row


def process_figures(model, examples):
    row = {
        name: 100 * precision_of([verdicts(model, e) for e in examples])
        for name, verdicts in (("pixel AP", cell_verdicts), ("box AP", box_verdicts))
    }
    start = time.perf_counter()
    for example in examples:
        rate(model, example.detections, example.video)
    return row | {"frames/s": round(sum(e.video.length for e in examples) / (time.perf_counter() - start))}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=Path)
    parser.add_argument("output_dir", type=Path)
    args = parser.parse_args()
    runtime.cache_compiled_code()
    examples = read_examples([args.data_root / SCORED])
    taught, unseen = ([e for e in examples if shows(e, HELD_OUT) == held] for held in (False, True))
    table = {}
    for name, options in VARIANTS.items():
        model = train(taught, Settings().changed(**METHOD | SCHEDULE | options), args.output_dir / name)
        table[name] = tracking_figures(model, unseen, True) | process_figures(model, unseen)
    print(format_table({"no filter": tracking_figures(model, unseen, False)} | table, decimals=1))


if __name__ == "__main__":
    main()
