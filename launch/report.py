"""Writes OUTPUT_DIR/index.html, with scores, annotated videos and timelines. It works without a network."""

from pathlib import Path

from absl import flags

from stpp_jax.commands import cli

SOURCES = cli.define_inputs()
LABELS = flags.DEFINE_string("labels", None, "In place of gt/: CVAT's MOT 1.1 export, a gt.txt, or a folder of them.")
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

    labels = Path(LABELS.value).expanduser() if LABELS.value else None
    write_report(store.load(CHECKPOINT.value), sources, results, OUTPUT_DIR(), BENCHMARK.value, labels)
    print(f"Open {OUTPUT_DIR() / PAGE}")


if __name__ == "__main__":
    cli.run(main)
