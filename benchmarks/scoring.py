"""Times `stpp evaluate` beside TrackEval, and `stpp report` beside the video's length. Run it on an idle machine."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import CLIP, STPP, run

from tracking.io.annotations import in_sequence
from tracking.io.results import write_boxes
from tracking.io.sequences import GROUND_TRUTH, find_sequences, read_sequence, write_sequence
from tracking.io.truth import read_labels, read_tracks
from tracking.metrics.matching import counted
from tracking.table import BoxTable

# What TrackEval's run_mot_challenge.py does, less its plots and files, which would only slow it.
TRACKEVAL = """
import json, pathlib, sys, trackeval
data, results, *names = sys.argv[1:]
folders = {"GT_FOLDER": data, "TRACKERS_FOLDER": results, "TRACKERS_TO_EVAL": [""], "TRACKER_SUB_FOLDER": ""}
dataset = trackeval.datasets.MotChallenge2DBox(folders | {"SKIP_SPLIT_FOL": True, "SEQ_INFO": dict.fromkeys(names)})
options = dict.fromkeys(["OUTPUT_SUMMARY", "OUTPUT_DETAILED", "PLOT_CURVES"], False) | {"LOG_ON_ERROR": None}
metrics = [trackeval.metrics.HOTA(), trackeval.metrics.CLEAR(), trackeval.metrics.Identity()]
found = trackeval.Evaluator(options).evaluate([dataset], metrics)[0]["MotChallenge2DBox"][""]["COMBINED_SEQ"]
hota, clear, identity = (found["pedestrian"][metric.get_name()] for metric in metrics)
shares = {name: hota[name].mean() for name in ("HOTA", "DetA", "AssA")}
shares |= {"MOTA": clear["MOTA"], "MOTP": clear["MOTP"], "IDF1": identity["IDF1"]}
counts = {name: int(clear.get(name, clear.get("CLR_" + name))) for name in ("FP", "FN", "IDSW", "MT", "ML")}
print(json.dumps({name: 100 * share for name, share in shares.items()} | counts))
"""


def stpp_evaluate(data, results):
    return run(STPP, "evaluate", f"--data_dir={data}", f"--results_dir={results}", "--json")


def stpp_report(data, results):
    with tempfile.TemporaryDirectory() as output:
        return run(STPP, "report", f"--data_dir={data}", f"--results_dir={results}", f"--output_dir={output}")


def evaluate(mot17, results):
    stpp_evaluate(mot17 / CLIP, results)  # to fill the caches
    for data in (mot17, mot17 / CLIP):
        ours = stpp_evaluate(data, results)
        theirs = run(sys.executable, "-c", TRACKEVAL, mot17, results, *(path.name for path in find_sequences(data)))
        found = json.loads(ours.output.splitlines()[-1])["ALL"]
        reference = json.loads(theirs.output.splitlines()[-1])
        apart = max(abs(found[name] - value) for name, value in reference.items())
        print(f"evaluate, {data.name}: {ours} against TrackEval's {theirs}, {theirs.over(ours)}")
        print(f"  the figures differ by {apart:.0e} at most", flush=True)


def report(mot17, results):
    """On the shortest and the busiest of the sequences with 1080p frames."""
    sequences = [s for s in map(read_sequence, find_sequences(mot17)) if s.frames and s.video.height == 1080]
    shortest = min(sequences, key=lambda sequence: sequence.video.length / sequence.video.fps)
    busiest = max(sequences, key=lambda sequence: len(sequence.detections) / sequence.video.length)
    stpp_report(mot17 / shortest.name, results)
    for name, video, *_ in (shortest, busiest):
        ours, length = stpp_report(mot17 / name, results), video.length / video.fps
        print(f"report, {name}: {ours} for {length:.1f} s of video, {length / ours.seconds:.1f}x", flush=True)


def write_tiled(folder, mot17, results, in_turn, abreast):
    """CLIP and its result so many times over, one after the other and side by side, each with identities of its own."""
    sequence, truth = read_sequence(mot17 / CLIP), read_labels(in_sequence(mot17 / CLIP)).boxes
    video = sequence.video

    def tiled(table):
        return BoxTable.concatenate(
            table.replace(
                frames=table.frames + turn * video.length,
                boxes=table.boxes + place * np.array([video.width, 0, video.width, 0]),
                ids=table.ids + number * table.ids.max(),
            )
            for number, (turn, place) in enumerate(np.ndindex(in_turn, abreast))
        )

    larger = video._replace(length=in_turn * video.length, width=abreast * video.width)
    write_sequence(folder / CLIP, sequence._replace(video=larger, detections=tiled(sequence.detections)))
    write_boxes(folder / CLIP / GROUND_TRUTH, tiled(truth[counted(truth)]))
    write_boxes(folder / f"{CLIP}.txt", tiled(read_tracks(results / f"{CLIP}.txt", 1, video.length)))


def growth(mot17, results):
    runs = {}
    for size, tiles in {"base": (10, 1), "frames": (100, 1), "boxes": (10, 10)}.items():
        with tempfile.TemporaryDirectory() as folder:
            write_tiled(Path(folder), mot17, results, *tiles)
            runs[size] = {"evaluate": stpp_evaluate(folder, folder), "report": stpp_report(folder, folder)}
    for size in ("frames", "boxes"):
        for command, small in runs["base"].items():
            large = runs[size][command]
            print(f"{command}, ten times the {size}: {small} and {large}, {large.over(small)}")


if __name__ == "__main__":
    works = {work.__name__: work for work in (evaluate, report, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mot17", type=Path, help="the folder MOT17/train")
    parser.add_argument("results", type=Path, help="any tracker's results on it")
    parser.add_argument("works", nargs="*", default=list(works), metavar="work", help=", ".join(works))
    args = parser.parse_args()
    for work in args.works:
        works[work](args.mot17, args.results)
