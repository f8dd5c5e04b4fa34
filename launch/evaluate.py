"""Scores result files as TrackEval does: by sequence, by detector, by class and overall."""

import json
from pathlib import Path

from absl import flags

from stpp_jax.commands import cli
from tracking.errors import InputError

DATA_DIR = flags.DEFINE_string("data_dir", None, "A sequence with gt/gt.txt, or a folder of them.")
LABELS = flags.DEFINE_string("labels", None, "In its place: CVAT's MOT 1.1 export, a gt.txt, or a folder of them.")
RESULTS_DIR = cli.define_path("results_dir", "The folder that has <sequence>.txt for each of them.")
BENCHMARK = cli.define_benchmark()
WORLD = flags.DEFINE_bool("world", False, "Match the positions in columns 8 to 10 within a metre, and not the boxes.")
JSON = flags.DEFINE_bool("json", False, "Print JSON in place of the table.")


def main() -> None:
    from tracking.metrics.evaluation import evaluate, evaluate_labels, format_table

    truth = DATA_DIR.value or LABELS.value
    if not truth or (DATA_DIR.value and LABELS.value):
        raise InputError("give either --data_dir or --labels")
    score = evaluate_labels if LABELS.value else evaluate
    table = score(Path(truth).expanduser(), RESULTS_DIR(), BENCHMARK.value, WORLD.value)
    print(json.dumps(table) if JSON.value else format_table(table))


if __name__ == "__main__":
    cli.run(main)
