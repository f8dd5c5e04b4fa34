"""Trains every learned part, on DATA_DIR, on LABELS with DETECTIONS or a VIDEO, or else on simulation.

OUTPUT_DIR then serves as --checkpoint. Run again, it resumes.
"""

from pathlib import Path

from absl import flags

from stpp_jax.commands import cli
from stpp_jax.settings import PARTS, Settings
from stpp_jax.settings.training import FINE_TUNING, SIMULATION
from tracking.errors import InputError

CLIP_FLAGS = ("classes", "class_names", "columns", "every", "fps", "image_size")

DATA_DIRS = cli.define_paths("data_dir", "Labelled sequences, or folders of them, separated by commas.")
SOURCES = cli.define_inputs(data_dir=False)
LABELS = flags.DEFINE_string("labels", None, "For --detections or --video: CVAT's export, a gt.txt, or a folder.")
RESULTS_DIR = cli.define_results()
BENCHMARK = cli.define_benchmark()
OUTPUT_DIR = cli.define_path("output_dir", "Where the checkpoint goes.")
VALIDATION_DIRS = cli.define_paths("validation_dir", "Labelled sequences whose AP goes into the metrics log.")
CHECKPOINT = flags.DEFINE_string("checkpoint", None, "Fine-tune this checkpoint, or `shipped`, on a shorter schedule.")
REDO = flags.DEFINE_enum("redo", None, PARTS, "Train this part and those after it afresh.")
COORDINATOR = flags.DEFINE_string("coordinator", None, "HOST:PORT of process 0, or `auto` on a TPU pod or under Slurm.")
PROCESS_COUNT = flags.DEFINE_integer("process_count", None, "How many hosts train together.", lower_bound=1)
PROCESS_ID = flags.DEFINE_integer("process_id", None, "Which of them this is, from 0.", lower_bound=0)
OPTIONS = cli.define_settings("process", "vision", "cues", "training", "association", "linking")


def main() -> None:
    from stpp_jax import runtime
    from stpp_jax.checkpoints import store
    from stpp_jax.training.examples import labelled_examples, read_examples
    from stpp_jax.training.run import train

    sources = SOURCES(RESULTS_DIR())
    if bool(sources) != bool(LABELS.value):
        raise InputError("--detections and --labels go together, as do --video and --labels: a sequence has gt/")
    if not sources and (given := [name for name in CLIP_FLAGS if flags.FLAGS[name].present]):
        raise InputError(f"--{given[0]} goes with --detections or --video")
    if COORDINATOR.value:
        runtime.join_hosts(COORDINATOR.value, PROCESS_COUNT.value, PROCESS_ID.value)
    else:
        runtime.share_cores(OPTIONS().get("batch_size", Settings().training.batch_size))
    start = store.load(CHECKPOINT.value) if CHECKPOINT.value not in (None, "none") else None
    schedule = FINE_TUNING if start else {} if DATA_DIRS() or sources else SIMULATION
    settings = start.changed(**schedule | OPTIONS()).settings if start else Settings().changed(**schedule | OPTIONS())
    output_dir = OUTPUT_DIR()
    examples = read_examples(DATA_DIRS(), flags.FLAGS.frames, BENCHMARK.value)
    if LABELS.value:
        examples += labelled_examples(sources, Path(LABELS.value).expanduser(), BENCHMARK.value)
    validation = read_examples(VALIDATION_DIRS(), flags.FLAGS.frames, BENCHMARK.value)
    train(examples, settings, output_dir, start, validation, REDO.value)
    print(f"Trained. Use it with --checkpoint={output_dir}")


if __name__ == "__main__":
    cli.run(main)
