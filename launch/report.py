"""Writes OUTPUT_DIR/index.html, with scores, annotated videos and timelines. It works without a network."""

from pathlib import Path

from absl import flags

from stpp_jax.commands import cli

SOURCES = cli.define_inputs()
RESULTS_DIR = cli.define_path("results_dir", "The folder that has <sequence>.txt for each sequence.")
COMPARE_DIR = flags.DEFINE_string("compare_dir", None, "A second such folder, whose scores stand beside the first's.")
OUTPUT_DIR = cli.define_path("output_dir", "Where the page and its videos go.")
CHECKPOINT = cli.define_checkpoint()
BENCHMARK = cli.define_benchmark()


def main() -> None:
    sources, results = SOURCES(), [RESULTS_DIR()]
    if COMPARE_DIR.value:
        results.append(Path(COMPARE_DIR.value).expanduser())
    from stpp_jax.checkpoints import store
    from stpp_jax.commands.report.page import PAGE, write_report

    write_report(store.load(CHECKPOINT.value), sources, results, OUTPUT_DIR(), BENCHMARK.value)
    print(f"Open {OUTPUT_DIR() / PAGE}")


if __name__ == "__main__":
    cli.run(main)
