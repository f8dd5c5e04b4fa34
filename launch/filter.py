"""Cleans detections for any other tracker, and writes OUTPUT_DIR/<sequence>/det/det.txt and seqinfo.ini.

Boxes are rescored from 0 to 1, corrected or dropped. None is added.
"""

from absl import flags

from stpp_jax.commands import cli
from stpp_jax.settings import STRUCTURE

SOURCES = cli.define_inputs()
OUTPUT_DIR = cli.define_path("output_dir", "Where the cleaned sequences go.")
OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace a sequence even if it came from another clip of that name.")
RESULTS_DIR = cli.define_results()
CHECKPOINT = cli.define_checkpoint()
OPTIONS = cli.define_settings("process", "vision", without=STRUCTURE)


def main() -> None:
    from stpp_jax.checkpoints import store
    from stpp_jax.commands.track import filter_sources

    model = store.load(CHECKPOINT.value).changed(**OPTIONS())
    filter_sources(model, SOURCES(RESULTS_DIR()), OUTPUT_DIR(), OVERWRITE.value)


if __name__ == "__main__":
    cli.run(main)
