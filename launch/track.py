"""Tracks the objects in a video, or in a detector's output, into OUTPUT_DIR/<sequence>.txt as MOTChallenge text."""

from pathlib import Path

from absl import flags

from stpp_jax.commands import cli
from stpp_jax.settings import STRUCTURE

SOURCES = cli.define_inputs()
OUTPUT_DIR = cli.define_path("output_dir", "Where the result files go.", default=cli.RESULTS)
CHECKPOINT = cli.define_checkpoint()
MODE = flags.DEFINE_enum(
    "mode",
    "offline",
    ["offline", "online"],
    "`online` never looks ahead. A stream needs it.",
)
FILTER = flags.DEFINE_bool("filter", True, "Rate the detections with the point process.")
AGNOSTIC = flags.DEFINE_bool("class_agnostic", False, "Ignore the classes. Each detection keeps its own.")
WORLD = flags.DEFINE_bool("world", False, "Track on the ground plane, and write metres in columns 8 to 10.")
CALIBRATION = flags.DEFINE_string(
    "calibration", None, "For that: Tsai XML or a homography, in place of those in maps/."
)
CSV = flags.DEFINE_bool("csv", False, "Write <sequence>.csv too, with seconds, class and what was interpolated.")
SUMMARY = flags.DEFINE_bool("summary", False, "Write <sequence>.summary.csv too: each track's class, path and speed.")
CVAT = flags.DEFINE_bool("cvat", False, "Write <sequence>.cvat.zip too, which CVAT imports as MOT 1.1.")
ANNOTATE = flags.DEFINE_bool("annotate", False, "Write <sequence>.mp4 too, with the tracks drawn in.")
ZIP = flags.DEFINE_bool("zip", False, "Pack the result files into submission.zip, as MOTChallenge takes them.")
OVERWRITE = flags.DEFINE_bool("overwrite", False, "Replace a result even if it came from another clip of that name.")
SHARD = flags.DEFINE_integer("shard", 0, "Which of the processes that share the sequences this is.", lower_bound=0)
SHARDS = flags.DEFINE_integer("shard_count", 1, "How many of those there are.", lower_bound=1)
OPTIONS = cli.define_settings("process", "vision", "cues", "association", "linking", without=STRUCTURE)


def main() -> None:
    sources = [] if SOURCES.live else SOURCES(OUTPUT_DIR(), any_saved=False)
    from stpp_jax.checkpoints import store
    from stpp_jax.commands.track import TrackJob, track_sources

    job = TrackJob(
        online=MODE.value == "online" or (SOURCES.live and not MODE.present),
        class_agnostic=AGNOSTIC.value,
        world=WORLD.value,
        calibration=Path(CALIBRATION.value).expanduser() if CALIBRATION.value else None,
        every=flags.FLAGS["every"].value or 1,
        csv=CSV.value,
        summary=SUMMARY.value,
        cvat=CVAT.value,
        annotate=ANNOTATE.value,
        zip=ZIP.value,
        overwrite=OVERWRITE.value,
        shard=SHARD.value,
        shard_count=SHARDS.value,
    )
    model = store.load(CHECKPOINT.value).changed(**OPTIONS()).using(filter=FILTER.value)
    if SOURCES.live:
        from stpp_jax.commands.live import track_stream

        track_stream(model, flags.FLAGS.video, SOURCES.hints(), SOURCES.detect_job(), OUTPUT_DIR(), job)
    else:
        track_sources(model, sources, OUTPUT_DIR(), job)


if __name__ == "__main__":
    cli.run(main)
