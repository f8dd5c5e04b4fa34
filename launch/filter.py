"""Cleans detections for any other tracker, and writes OUTPUT_DIR/<sequence>/det/det.txt and seqinfo.ini.

Boxes are rescored from 0 to 1, corrected or dropped. None is added.
"""

from stpp_jax.commands import cli
from stpp_jax.settings import STRUCTURE

SOURCES = cli.define_inputs()
OUTPUT_DIR = cli.define_path("output_dir", "Where the cleaned sequences go.")
CHECKPOINT = cli.define_checkpoint()
OPTIONS = cli.define_settings("process", "vision", without=STRUCTURE)


def main() -> None:
    from stpp_jax.checkpoints import store
    from stpp_jax.commands.track import filter_sources

    filter_sources(store.load(CHECKPOINT.value).changed(**OPTIONS()), SOURCES(), OUTPUT_DIR())


if __name__ == "__main__":
    cli.run(main)
