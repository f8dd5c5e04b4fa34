"""Where a tracker's results lose their points: an oracle mends one kind of error after another."""

import argparse
from pathlib import Path

import numpy as np

from tracking.io.annotations import in_sequence
from tracking.io.sequences import find_sequences
from tracking.io.truth import read_labels, read_tracks
from tracking.metrics.benchmark import figures, tally
from tracking.metrics.evaluation import format_table
from tracking.metrics.matching import counted, match, on_distractor
from tracking.metrics.unlabelled import without_ignored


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
        truth = read_labels(in_sequence(folder))
        found = read_tracks(args.results_dir / f"{folder.name}.txt", truth.first_frame, truth.length)
        for name, tracks in mended(without_ignored(found, truth), truth.boxes):
            tallies.setdefault(name, []).append(tally(tracks, truth.boxes))
    print(format_table({name: figures(results) for name, results in tallies.items()}, decimals=1))


if __name__ == "__main__":
    main()
