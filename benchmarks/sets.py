"""Scores one checkpoint on folders of sequences, from boxes alone, and says how far its scores and guesses hold."""

import argparse
from pathlib import Path

import numpy as np

from stpp_jax import runtime
from stpp_jax.offline import track_table
from stpp_jax.tracker import track_online
from tracking.io.annotations import in_sequence
from tracking.io.hints import Hints
from tracking.io.sequences import find_sequences, read_sequence
from tracking.io.truth import read_truth
from tracking.metrics.benchmark import figures, scored, tally
from tracking.metrics.evaluation import format_table
from tracking.metrics.matching import match
from tracking.metrics.unlabelled import without_ignored
from tracking.threads import in_parallel

MODES = {"offline": track_table, "online": track_online}
SCORE_BINS = 10


def measure(model, track, data_dir):
    def run(folder):
        sequence = read_sequence(folder, Hints(frames=False))
        truth = read_truth(in_sequence(folder), sequence)
        tracks = without_ignored(track(model, sequence.detections, sequence.video), truth)
        judged, counted = scored(tracks, truth.boxes)
        return tally(tracks, truth.boxes), judged.scores, match(judged, counted) >= 0, judged.sources < 0

    tallies, *columns = zip(*in_parallel(run, find_sequences(data_dir)), strict=True)
    scores, right, guessed = map(np.concatenate, columns)
    excess = np.bincount((scores * SCORE_BINS).astype(int).clip(max=SCORE_BINS - 1), scores - right)
    return {
        "HOTA / MOTA / IDF1": "{HOTA:.1f} / {MOTA:.1f} / {IDF1:.1f}".format(**figures(list(tallies))),
        "guesses %": f"{100 * guessed.mean():.1f}",
        "right %": f"{100 * right[guessed].mean():.0f}" if guessed.any() else "",
        "calibration error": float(abs(excess).sum() / len(scores)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dirs", nargs="+", type=Path)
    parser.add_argument("--mode", choices=MODES, default="offline")
    parser.add_argument("--checkpoint", default="shipped")
    parser.add_argument("--nofilter", action="store_true")
    args = parser.parse_args()
    model = runtime.open_model(args.checkpoint, {}).using(filter=not args.nofilter)
    print(format_table({str(folder): measure(model, MODES[args.mode], folder) for folder in args.data_dirs}))


if __name__ == "__main__":
    main()
