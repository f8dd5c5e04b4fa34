"""stpp: a multi-object tracker that learns when and where the detector goes wrong.

Usage: stpp COMMAND [--help] [--flag=value ...]

  demo      Run the whole job on a synthetic scene
  track     Track the objects in a video, a stream, or a detector's output
  filter    Clean detections for any other tracker
  evaluate  Score result files against ground truth
  report    Write a page with scores, videos and timelines
  train     Train or fine-tune every learned part
  crossval  Train and score by cross-validation over videos
"""

import runpy
import sys

COMMANDS = ("demo", "track", "filter", "evaluate", "report", "train", "crossval")


def main() -> None:
    command = sys.argv[1] if sys.argv[1:] else "--help"
    if command in ("-h", "--help", "help"):
        print(__doc__)
    elif command in COMMANDS:
        del sys.argv[1]
        runpy.run_module(f"{__package__}.{command}", run_name="__main__", alter_sys=True)
    else:
        sys.exit(f"stpp: there is no command {command!r}: choose from {', '.join(COMMANDS)}")
