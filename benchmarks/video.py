"""From the pictures alone: stpp against ByteTrack and BoT-SORT, all on the same runs of the built-in detector.

The peers are told the rate at which it ran. Offline, their short tracks are dropped and their gaps interpolated, and
online their boxes stand until the next run. Each gets the better of DETR's own scores and our corrected ones.
"""

import argparse
from pathlib import Path

import numpy as np
from peers import roboflow_botsort, roboflow_bytetrack

from stpp_jax import runtime
from stpp_jax.commands.detect import DetectJob, detected_sources
from stpp_jax.commands.track import TrackJob, tracks_of
from stpp_jax.video import frames_to_detect
from stpp_jax.vision.detectors.detr import EMPTY_WEIGHT
from tracking.io.annotations import in_sequence
from tracking.io.hints import Hints
from tracking.io.truth import read_truth
from tracking.metrics.benchmark import figures, tally
from tracking.metrics.evaluation import format_table
from tracking.table import BoxTable

FEWEST_BOXES = 3  # of a peer's track, offline
SCORES = {"corrected": lambda score: score, "DETR's": lambda score: score / (score + EMPTY_WEIGHT * (1 - score))}


def run_peer(peer, rescore, sequence, numbers):
    """The tracks, on the frames that the detector saw."""
    table, fps = sequence.detections, sequence.video.fps / numbers[1]
    rows = np.column_stack([table.boxes, rescore(table.scores)])
    inputs = [rows[table.between(number, number + 1)] for number in numbers]
    if peer == "BoT-SORT":
        found = list(map(roboflow_botsort(fps), inputs, sequence.frames.read(numbers)))
    else:
        found = list(map(roboflow_bytetrack(fps), inputs))
    rows = np.concatenate(found)
    return BoxTable.of(np.repeat(numbers, list(map(len, found))), rows[:, :4], ids=rows[:, 4])


def interpolated(tracks):
    lines = [tracks[:0]]
    for track in (tracks[tracks.ids == identity] for identity in np.unique(tracks.ids)):
        if len(track) >= FEWEST_BOXES:
            frames = np.arange(track.frames[0], track.frames[-1] + 1)
            boxes = np.column_stack([np.interp(frames, track.frames, side) for side in track.boxes.T])
            lines.append(BoxTable.of(frames, boxes, ids=track.ids[0]))
    return BoxTable.concatenate(lines)


def held(tracks, step, length):
    copies = BoxTable.concatenate(tracks.replace(frames=tracks.frames + later) for later in range(step))
    return BoxTable.concatenate([copies[copies.frames < length - 1], tracks[tracks.frames == length - 1]])


def results(model, sequence, numbers):
    """By the mode, the tracker and its scores."""
    for mode in ("offline", "online"):
        yield (mode, "stpp", "corrected"), tracks_of(model, sequence, None, TrackJob(online=mode == "online"))
    for peer in ("ByteTrack", "BoT-SORT"):
        for scores, rescore in SCORES.items():
            tracks = run_peer(peer, rescore, sequence, numbers)
            yield ("offline", peer, scores), interpolated(tracks)
            yield ("online", peer, scores), held(tracks, numbers[1], sequence.video.length)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", nargs="+", type=Path, help="Each with img1/ and gt/. Those without are skipped.")
    parser.add_argument("--results_dir", type=Path, default=Path("results"), help="Where the detections are saved.")
    parser.add_argument("--checkpoint", default="shipped")
    parser.add_argument("--detector_size", type=int)
    parser.add_argument("--detect_every", type=int)
    args = parser.parse_args()
    model, job = runtime.open_model(args.checkpoint, {}), DetectJob(None, args.detector_size, args.detect_every)
    hints, tallies = Hints(classes=("person",)), {}
    for folder in (folder for folder in args.sequences if (folder / "img1").exists()):
        sequence = detected_sources(folder / "img1", hints, job, args.results_dir, any_saved=False)[0].read()
        truth = read_truth(in_sequence(folder), sequence).boxes
        numbers = frames_to_detect(job.detector(hints), sequence.video, job.every)
        for key, tracks in results(model, sequence, numbers):
            tallies.setdefault(key, []).append(tally(tracks, truth))
    table = {}
    for mode, tracker, scores in sorted(tallies, key=lambda key: (key[0], figures(tallies[key])["HOTA"])):
        each = tallies[mode, tracker, scores]
        row = {name: figures(each)[name] for name in ("HOTA", "MOTA", "IDF1", "IDSW")}
        by_video = " ".join(f"{figures([one])['HOTA']:.1f}" for one in each)
        table[f"{mode} {tracker}"] = row | {"scores": scores, "HOTA by video": by_video}
    print(format_table(table))


if __name__ == "__main__":
    main()
