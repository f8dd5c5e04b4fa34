"""Scores the checkpoints of `stpp crossval`, from boxes alone, each on the videos that it never saw."""

import argparse
from pathlib import Path

import numpy as np
from peers import cython_bytetrack

from stpp_jax import runtime
from stpp_jax.checkpoints import store
from stpp_jax.offline import filter_table, track_table
from stpp_jax.tracker import track_online
from tracking.io.annotations import in_sequence
from tracking.io.sequences import find_sequences, read_sequence
from tracking.io.truth import read_labels
from tracking.linking.tracklets import Tracklets
from tracking.metrics.benchmark import tally
from tracking.metrics.evaluation import format_table, summarise
from tracking.polish.timeline import interpolate
from tracking.table import BoxTable
from tracking.threads import in_parallel

MOT17, YOLOX, DANCE = "MOT17/train", "MOT17-YOLOX/val", "DanceTrack/val"


def bytetrack(detections, video):
    """Plain ByteTrack, less tracks of under 5 boxes, with gaps of up to 30 frames filled."""
    update, rows = (
        cython_bytetrack(video.fps, track_thresh=0.6, track_buffer=60),
        np.column_stack([detections.boxes, detections.scores]),
    )
    found = [np.reshape(update(rows[frame]), (-1, 5)) for frame in detections.frame_slices(video.length)]
    frames, rows = np.repeat(np.arange(video.length), list(map(len, found))), np.concatenate(found)
    tracks = Tracklets.of(BoxTable.of(frames, rows[:, :4], ids=rows[:, 4])).lasting(5 / video.fps, video)
    pieces = tracks.cut(tracks.gaps > 30)
    filled = interpolate(pieces)
    return filled.replace(ids=tracks.table.ids[pieces.first][filled.ids])


def offline(**options):
    return lambda model, boxes, video: track_table(model.changed(**options), boxes, video)


def rescored(change):
    return lambda model, boxes, video: track_table(model, boxes.replace(scores=change(boxes.scores)), video)


def shrunk(model, boxes, video):
    small = video._replace(width=video.width // 4, height=video.height // 4)
    tracks = track_table(model, boxes.replace(boxes=boxes.boxes / 4), small)
    return tracks.replace(boxes=4 * tracks.boxes)


# Each row: its folder, the tracker, and the stride between the frames that are tracked and scored.
ROWS = {
    "offline": (MOT17, offline(), 1),
    "filter": (MOT17, lambda model, boxes, video: bytetrack(filter_table(model, boxes, video), video), 1),
    "online": (MOT17, track_online, 1),
    "update": (MOT17, lambda model, boxes, video: track_online(model.changed(coast=0), boxes, video), 1),
    "update_nofilter": (
        MOT17,
        lambda model, boxes, video: track_online(model.changed(coast=0).using(filter=False), boxes, video),
        1,
    ),
    "yolox": (YOLOX, offline(), 1),
    "dancetrack": (DANCE, offline(), 1),
    "nofilter": (MOT17, lambda model, boxes, video: track_table(model.using(filter=False), boxes, video), 1),
    "density_peaks": (MOT17, offline(linker="density_peaks"), 1),
    "no_weights": (MOT17, lambda _, boxes, video: track_table(store.load("none"), boxes, video), 1),
    "scores_0_to_140": (MOT17, rescored(lambda s: 140 * (s - s.min()) / np.ptp(s)), 1),
    "scores_margins": (MOT17, rescored(lambda s: 6 * s - 3), 1),
    "scores_binary": (MOT17, rescored(lambda s: 1.0 * (s > 0.5)), 1),
    "scores_constant": (MOT17, rescored(np.ones_like), 1),
    "quarter_size": (MOT17, shrunk, 1),
    "third_rate": (MOT17, offline(), 3),
}


def unseen_by(models, name):
    """The first model that learned from no sequence of this video, or None."""
    video = name.rsplit("-", 1)[0]
    return next((model for model in models if all(seen.rsplit("-", 1)[0] != video for seen in model.sequences)), None)


def measure(root, models, row):
    data_dir, tracker, stride = ROWS[row]

    def thinned(table):
        return table.replace(frames=table.frames // stride)[table.frames % stride == 0]

    def score(folder):
        name, video, detections, *_ = read_sequence(folder)
        truth = read_labels(in_sequence(folder)).boxes
        video = video._replace(fps=video.fps / stride, length=-(-video.length // stride))
        return name, tally(tracker(unseen_by(models, name), thinned(detections), video), thinned(truth))

    return summarise(
        dict(in_parallel(score, [f for f in find_sequences(root / data_dir) if unseen_by(models, f.name)]))
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=Path)
    parser.add_argument("folds_dir", type=Path)
    parser.add_argument("rows", nargs="*", default=ROWS, metavar="row", help=", ".join(ROWS))
    args = parser.parse_args()
    runtime.cache_compiled_code()
    models, table = [store.load(folder) for folder in sorted(args.folds_dir.glob("fold*"))], {}
    for row in args.rows:
        groups = {name: f for name, f in measure(args.data_root, models, row).items() if name.isalpha()}
        table[row] = {name: "{HOTA:.1f} / {MOTA:.1f} / {IDF1:.1f}".format(**f) for name, f in groups.items()}
    print(format_table(table))


if __name__ == "__main__":
    main()
