"""Where a tracker's results lose their points: an oracle mends one kind of error after another."""

import argparse
from pathlib import Path

import numpy as np

from tracking.io.sequences import GROUND_TRUTH, find_sequences, read_video_info
from tracking.io.truth import read_ground_truth, read_tracks
from tracking.metrics.benchmark import figures, tally
from tracking.metrics.evaluation import format_table
from tracking.metrics.matching import counted, match, on_distractor


def mended(tracks, truth):
    """Yields each mend's name and the tracks after it."""
    yield "as tracked", tracks
    tracks, truth = tracks[~on_distractor(tracks, truth)], truth[counted(truth)]
    rows = match(tracks, truth)
    tracks, found = tracks[rows >= 0], truth[rows[rows >= 0]]
    yield "false boxes removed", tracks
    tracks = tracks.replace(boxes=found.boxes)
    yield "boxes put right", tracks
    yield "wrong links cut", tracks.replace(ids=tracks.ids * (truth.ids.max() + 1) + found.ids)
    yield "missed links made", found
    first, last = np.full(truth.ids.max() + 1, np.inf), np.full(truth.ids.max() + 1, -1)
    np.minimum.at(first, found.ids, found.frames)
    np.maximum.at(last, found.ids, found.frames)
    yield "gaps filled", truth[(truth.frames >= first[truth.ids]) & (truth.frames <= last[truth.ids])]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("results_dir", type=Path)
    args = parser.parse_args()
    tallies = {}
    for folder in find_sequences(args.data_dir):
        length = read_video_info(folder).length
        truth, first_frame = read_ground_truth(folder / GROUND_TRUTH, length)
        for name, tracks in mended(read_tracks(args.results_dir / f"{folder.name}.txt", first_frame, length), truth):
            tallies.setdefault(name, []).append(tally(tracks, truth))
    print(format_table({name: figures(results) for name, results in tallies.items()}, decimals=1))


if __name__ == "__main__":
    main()
