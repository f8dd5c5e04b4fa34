"""Runs the whole job on a synthetic street scene, prints its scores and writes a video."""

from pathlib import Path

from absl import flags

from stpp_jax.commands import cli

OUTPUT_DIR = flags.DEFINE_string("output_dir", "demo_output", "Where the scene, the tracks and the video go.")
SEED = flags.DEFINE_integer("seed", 0, "Chooses the scene.", lower_bound=0)
FRAMES = flags.DEFINE_integer("length", 300, "Frames in the scene.", lower_bound=10, upper_bound=10_000)
CHECKPOINT = cli.define_checkpoint()


def main() -> None:
    from stpp_jax.checkpoints import store
    from stpp_jax.commands.demo import run_demo

    run_demo(store.load(CHECKPOINT.value), Path(OUTPUT_DIR.value).expanduser(), SEED.value, FRAMES.value)


if __name__ == "__main__":
    cli.run(main)
