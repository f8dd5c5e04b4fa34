"""Scores result files with TrackEval's metrics: by sequence, by detector and overall."""

import json

from absl import flags

from stpp_jax.commands import cli

DATA_DIR = cli.define_path("data_dir", "A sequence with gt/gt.txt, or a folder of them.")
RESULTS_DIR = cli.define_path("results_dir", "The folder that has <sequence>.txt for each of them.")
BENCHMARK = cli.define_benchmark()
WORLD = flags.DEFINE_bool("world", False, "Match the positions in columns 8 to 10 within a metre, and not the boxes.")
JSON = flags.DEFINE_bool("json", False, "Print JSON in place of the table.")


def main() -> None:
    from tracking.metrics.evaluation import evaluate, format_table

    table = evaluate(DATA_DIR(), RESULTS_DIR(), BENCHMARK.value, WORLD.value)
    print(json.dumps(table) if JSON.value else format_table(table))


if __name__ == "__main__":
    cli.run(main)
