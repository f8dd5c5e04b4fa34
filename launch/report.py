"""Writes OUTPUT_DIR/index.html, which lists each error and shows it on the video. It needs no network."""

from pathlib import Path

from absl import flags

from stpp_jax.commands import cli

SOURCES = cli.define_inputs()
LABELS = flags.DEFINE_string("labels", None, "In place of gt/: CVAT's MOT 1.1 export, a gt.txt, or a folder of them.")
RESULTS_DIR = cli.define_path("results_dir", "The folder that has <sequence>.txt for each sequence.")
COMPARE_DIR = flags.DEFINE_string("compare_dir", None, "A second such folder, to set beside the first.")
OUTPUT_DIR = cli.define_path("output_dir", "Where the page goes, with a folder for each sequence.")
CHECKPOINT = cli.define_checkpoint()
BENCHMARK = cli.define_benchmark()


def main() -> None:
    sources, results = SOURCES(RESULTS_DIR()), [RESULTS_DIR()]
    if COMPARE_DIR.value:
        results.append(Path(COMPARE_DIR.value).expanduser())
    from stpp_jax.commands.report.page import PAGE, write_report

    labels = Path(LABELS.value).expanduser() if LABELS.value else None
    write_report(CHECKPOINT.value, sources, results, OUTPUT_DIR(), BENCHMARK.value, labels)
    print(f"Open {OUTPUT_DIR() / PAGE}")


if __name__ == "__main__":
    cli.run(main)
