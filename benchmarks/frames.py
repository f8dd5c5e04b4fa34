"""What the frames and the cues add. Each sequence that has frames is scored by a checkpoint that never saw it.

The pictures are surveyed once, and every variant is given that survey.
"""

import argparse
import collections
import itertools
from pathlib import Path

import numpy as np
import peers
from accuracy import unseen_by

from stpp_jax import Tracker, offline, runtime
from stpp_jax.checkpoints import store
from stpp_jax.cues.integrator import read_cues
from stpp_jax.tracker import play, track_online
from stpp_jax.training.cue_tasks import verdict_of
from stpp_jax.training.encounters import cases_of
from stpp_jax.training.examples import Scene
from stpp_jax.vision.crops import crops
from stpp_jax.vision.eyes import Eyes
from stpp_jax.vision.survey import survey
from stpp_jax.vision.watcher import Glimpse
from tracking.geometry.ground import feet
from tracking.geometry.positions import on_the_ground
from tracking.io import mot
from tracking.io.calibration import find_calibration, read_calibration
from tracking.io.sequences import GROUND_TRUTH, find_sequences, read_sequence, read_truth
from tracking.metrics.benchmark import figures, ground_tally, tally
from tracking.metrics.evaluation import format_table
from tracking.table import BoxTable
from tracking.threads import in_parallel
from tracking.windows import Window

CAMERA = {"second_look": False, "cues": "none", "sightings": False}
USES = {
    "camera": CAMERA,
    "+ second look": CAMERA | {"second_look": True},
    "+ appearance": {"sightings": False},
    "+ sightings": {},
}
CUES = ("motion", "interaction", "appearance,motion", "appearance,motion,interaction")


class Replay:
    """Stands in for a live tracker's `Watcher`."""

    def __init__(self, seen):
        frames = zip(seen.video.moves, seen.detections.frame_slices(seen.video.length), strict=True)
        self.glimpses = (Glimpse(move, None, seen.verdicts[rows], seen.looks[rows]) for move, rows in frames)

    def prepare(self, *_):
        return next(self.glimpses)

    def glimpse(self, prepared):
        return prepared


def offline(model, seen):
    clip = pipeline.seen_clip(model, seen)
    return pipeline.track_clip(model, clip if model.settings.vision.sightings else clip._replace(looks=None))


def online(model, seen, frames):
    video = seen.video
    tracker = Tracker(video[:2], video.fps, checkpoint=model, calibration=video.ground)
    tracker._open_eyes()
    tracker._sight.watcher = Replay(seen)
    blank = np.zeros((video.height, video.width, 3), np.uint8)
    pictures = frames.read if model.settings.vision.sightings else lambda numbers: itertools.repeat(blank, len(numbers))
    return play(tracker, seen.detections, video, pictures)


def peer_rows(model, sequence, seen):
    """Deep SORT gets our appearance vectors: its own network would take half an hour."""
    video, raw, eyes = sequence.video, seen.detections, Eyes(model)
    raw = raw.replace(scores=peers.as_probabilities(raw.scores))
    cleaned = pipeline.filter_clip(model, pipeline.seen_clip(model, seen)._replace(looks=None))
    vectors = np.zeros((raw.sources.max() + 1, seen.looks.shape[1]))
    vectors[raw.sources] = seen.looks
    botsort, plain, filtered, found = peers.roboflow_botsort(video.fps), peers.deep_sort(), peers.deep_sort(), []
    for frame, picture in enumerate(sequence.frames.read()):
        a, b = (table[table.between(frame, frame + 1)] for table in (raw, cleaned))
        unseen = a[~vectors[a.sources].any(axis=1)]
        vectors[unseen.sources] = eyes.look(crops(picture, unseen.boxes, eyes.settings.crop_height))[1]
        rows_a, rows_b = (np.column_stack([table.boxes, table.scores]) for table in (a, b))
        found.append(
            (botsort(rows_a, picture), plain(rows_a, vectors[a.sources]), filtered(rows_b, vectors[b.sources]))
        )
    for name, each in zip(("BoT-SORT", "Deep SORT", "Deep SORT, filtered"), zip(*found, strict=True), strict=True):
        rows = np.concatenate(each)
        yield name, BoxTable.of(np.repeat(np.arange(video.length), list(map(len, each))), rows[:, :4], ids=rows[:, 4])


def variants(model, sequence, seen, groups):
    if "uses" in groups:
        yield "offline, boxes", offline.track_table(model, sequence.detections, sequence.video)
        yield from ((f"offline, {name}", offline(model.changed(**o), seen)) for name, o in USES.items())
    if "cues" in groups:
        yield "online, boxes", track_online(model, sequence.detections, sequence.video)
        options = USES | {f"cues: {cues}": {"cues": cues, "sightings": False} for cues in CUES}
        yield from (
            (f"online, {name}", online(model.changed(**o), seen, sequence.frames)) for name, o in options.items()
        )
    if "peers" in groups:
        yield from peer_rows(model, sequence, seen)


def pair_verdicts(model, seen, truth):
    """For each cue, whether it is right about a track's true next box and as many others from the same frame."""
    scene, cues = Scene(pipeline.seen_clip(model, seen), truth), model.weights["cues"]
    cases = cases_of(scene, model.settings, np.random.default_rng(0), seen.video.ground)[0]
    rows = ~cases.contested & (cases.encounters.clarity > 0).all(axis=1)
    readings = read_cues(model.settings, cues, cases.encounters._make(column[rows] for column in cases.encounters))
    return {
        name: verdict_of(cues[name], reading).argmax(axis=1) == cases.same[rows] for name, reading in readings.items()
    }


def measure(folder, models, groups, world):
    sequence = read_sequence(folder)
    model, truth, length = unseen_by(models, sequence.name), read_truth(folder, sequence), sequence.video.length
    ground = read_calibration(find_calibration(folder), sequence.video[:2]) if world else None
    sequence = sequence._replace(video=sequence.video._replace(ground=ground))
    seen = next(
        survey(model, sequence.detections, sequence.video, sequence.frames.read(), [Window(0, 0, length, length)])
    )

    def score(tracks):
        if not ground:
            return tally(tracks, truth)
        tracks = tracks[on_the_ground(tracks, ground)]
        found, true = ground.positions(feet(tracks.boxes)), mot.read_positions(folder / GROUND_TRUTH)
        return ground_tally(tracks.replace(sources=np.arange(len(tracks))), truth, found, true)

    tallies = {name: score(tracks) for name, tracks in variants(model, sequence, seen, groups)}
    return tallies, pair_verdicts(model, seen, truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("checkpoints", nargs="+")
    parser.add_argument("--only", nargs="+", default=["uses", "cues", "peers"], help="uses, cues, peers")
    parser.add_argument("--world", action="store_true", help="match unsmoothed positions on the ground")
    args = parser.parse_args()
    runtime.cache_compiled_code()
    models = list(map(store.load, args.checkpoints))
    folders = [f for f in find_sequences(args.data_dir) if read_sequence(f).frames and unseen_by(models, f.name)]
    tallies, verdicts = collections.defaultdict(list), collections.defaultdict(list)
    for results in in_parallel(lambda folder: measure(folder, models, args.only, args.world), folders):
        for totals, result in zip((tallies, verdicts), results, strict=True):
            for name, value in result.items():
                totals[name].append(value)
    print(format_table({name: figures(each) for name, each in tallies.items()}, decimals=1))
    for name, each in verdicts.items():
        print(f"{name}: right about {np.concatenate(each).mean():.1%} of {len(np.concatenate(each)):,} pairs")


if __name__ == "__main__":
    main()
