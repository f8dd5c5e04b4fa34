"""Trains OUTPUT_DIR/fold1, fold2, ..., each without some videos, and scores each on those. Run again, it resumes.

Networks of another shape than CHECKPOINT's start afresh.
"""

from absl import flags

from stpp_jax import runtime
from stpp_jax.commands import cli
from stpp_jax.settings import PARTS, STRUCTURE, Settings
from stpp_jax.settings.training import FINE_TUNING, PEDESTRIANS

DATA_ROOT = cli.define_path("data_root", "Holds MOT17/train, and perhaps MOT17-YOLOX/train and DanceTrack/train.")
OUTPUT_DIR = cli.define_path("output_dir", "Where the checkpoints and their results go.")
SPLITS = flags.DEFINE_string(
    "splits", "02,10,13/04,11/05,09", "The videos that each fold holds out, with / between folds."
)
FOLDS = flags.DEFINE_multi_integer("fold", None, "Run this fold only, from 1. Repeat the flag for several.")
CHECKPOINT = flags.DEFINE_string("checkpoint", "shipped", "What each fold is fine-tuned from, or `none`.")
REDO = flags.DEFINE_enum("redo", None, PARTS, "Train this part and those after it afresh.")
OPTIONS = cli.define_settings("process", "vision", "cues", "training", "association", "linking")
FRAMES = cli.define_frames()


def main() -> None:
    from stpp_jax.checkpoints import store
    from stpp_jax.training.crossval import crossval
    from tracking.metrics.evaluation import format_table

    start = store.load(CHECKPOINT.value)
    reshaped = any(value != start.settings.flat()[name] for name, value in OPTIONS().items() if name in STRUCTURE)
    afresh = reshaped or not start.weights
    options = OPTIONS() if afresh else PEDESTRIANS | OPTIONS()
    settings = Settings().changed(**options) if afresh else start.changed(**FINE_TUNING | options).settings
    runtime.share_cores(settings.training.batch_size)
    splits = [videos.replace(",", " ").split() for videos in SPLITS.value.split("/")]
    table = crossval(
        DATA_ROOT(), OUTPUT_DIR(), settings, splits, FOLDS.value, REDO.value, FRAMES.value, None if afresh else start
    )
    print(format_table(table))


if __name__ == "__main__":
    cli.run(main)
