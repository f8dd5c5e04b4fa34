"""What the frames and the cues add. Each sequence that has frames is scored by a checkpoint that never saw it.

The pictures are encoded once, and every variant is given that encoding. All groups but `uses` need the trained head,
and pair accuracy needs the cues' own heads, which are in a checkpoint's progress/.
"""

import argparse
import collections
import functools
from pathlib import Path
from unittest import mock

import numpy as np
import peers
from accuracy import unseen_by

from stpp_jax import offline, runtime, step
from stpp_jax.checkpoints import store
from stpp_jax.cues.integrator import read_cues
from stpp_jax.point_process.ratings import apply_ratings
from stpp_jax.tracker import track_online
from stpp_jax.training.cue_tasks import verdict_of
from stpp_jax.training.encounters import cases_of
from stpp_jax.training.examples import Example
from stpp_jax.vision.second_look import encode_boxes
from tracking.geometry.ground import feet
from tracking.geometry.positions import on_the_ground
from tracking.io.annotations import in_sequence
from tracking.io.calibration import find_calibration, read_calibration
from tracking.io.sequences import GROUND_TRUTH, find_sequences, read_sequence
from tracking.io.truth import read_positions, read_truth
from tracking.metrics.benchmark import figures, ground_tally, tally
from tracking.metrics.evaluation import format_table
from tracking.scores import new_history
from tracking.table import BoxTable
from tracking.windows import Window

CAMERA = {"appearance": False, "templates": False, "second_look": False, "cues": "none", "sightings": False}
USES = {
    "camera": CAMERA,
    "+ appearance": CAMERA | {"appearance": True},
    "+ templates": CAMERA | {"appearance": True, "templates": True},  # which only the live tracker has
}
SECOND_LOOK = CAMERA | {"second_look": True}
HEAD_USES = {
    "second look": SECOND_LOOK,
    "+ learned appearance": SECOND_LOOK | {"cues": "appearance"},
    "+ sightings": SECOND_LOOK | {"cues": "appearance", "sightings": True},
}
CUES = ("motion", "interaction", "appearance,motion", "appearance,motion,interaction")


def rated(model, encoded):
    """The arguments of `offline.track_window`."""
    detections, video, keyframes = encoded
    if not (model.embeds or model.looks_again):
        detections = detections.replace(embeddings=detections.embeddings[:, :0])
    state = step.new_state(model, video)
    detections = apply_ratings(step.rate(model, state, detections, video, backward=True), model.settings.process)
    return model, state, detections, video, keyframes if model.redetects else None


def online(model, sequence, encoded):
    """The live tracker, with the stored encoding in place of its own."""
    detections, video, _ = encoded
    frames = zip(video.warps, video.cuts, detections.frame_slices(video.length), strict=True)

    def replay(model, state, boxes, frame, picture):
        warp, cut, rows = next(frames)
        seen = {name: getattr(detections, name)[rows] for name in ("verdicts", "embeddings") if name in detections}
        return boxes.replace(**seen), frame._replace(warps=warp[None], cuts=cut[None])

    blank = np.zeros((video.height, video.width, 3), np.uint8)
    searches = model.redetects or model.settings.vision.templates
    pictures = sequence.frames.read if searches else lambda numbers: [blank] * len(numbers)
    with mock.patch.object(step, "encode", replay):
        return track_online(model, sequence.detections, sequence.video, pictures)


def peer_rows(model, sequence, encoded):
    """Deep SORT gets our appearance vectors: its own network would take half an hour."""
    video, raw = sequence.video, encoded[0]
    raw = raw.replace(scores=peers.as_probabilities(raw.raw_scores))
    cleaned = offline.filter_window(*rated(model.changed(sightings=False), encoded))
    vectors = np.zeros((raw.sources.max() + 1, raw.embeddings.shape[1]))
    vectors[raw.sources] = raw.embeddings
    botsort, plain, filtered, found = peers.roboflow_botsort(video.fps), peers.deep_sort(), peers.deep_sort(), []
    for frame, picture in enumerate(sequence.frames.read()):
        a, b = (table[table.between(frame, frame + 1)] for table in (raw, cleaned))
        unseen = a[~vectors[a.sources].any(axis=1)]
        vectors[unseen.sources] = encode_boxes(model, picture, unseen.boxes)[1]
        rows_a, rows_b = (np.column_stack([table.boxes, table.scores]) for table in (a, b))
        found.append(
            (botsort(rows_a, picture), plain(rows_a, vectors[a.sources]), filtered(rows_b, vectors[b.sources]))
        )
    for name, each in zip(("BoT-SORT", "Deep SORT", "Deep SORT, filtered"), zip(*found, strict=True), strict=True):
        rows = np.concatenate(each)
        yield name, BoxTable.of(np.repeat(np.arange(video.length), list(map(len, each))), rows[:, :4], ids=rows[:, 4])


def encoding(model, sequence):
    detections, length = step.admit(new_history(), sequence.detections, model.rates), sequence.video.length
    windows = [Window(0, 0, length, length)]
    return next(offline.encode_windows(model, detections, sequence.video, sequence.frames.read, windows))


def ladder(model, sequence, encoded, uses):
    for name, options in uses.items():
        if not options["templates"]:
            yield f"offline, {name}", offline.track_window(*rated(model.changed(**options), encoded))
        yield f"online, {name}", online(model.changed(**options), sequence, encoded)


def variants(model, sequence, by_head, groups):
    """`by_head` gives the encoding by the trained head."""
    yield "offline, boxes", offline.track_table(model, sequence.detections, sequence.video)
    yield "online, boxes", track_online(model, sequence.detections, sequence.video)
    if "uses" in groups:
        yield from ladder(model, sequence, encoding(model.changed(**USES["+ appearance"]), sequence), USES)
    if "head" in groups:
        yield from ladder(model, sequence, by_head(), HEAD_USES)
    for cues in CUES if "cues" in groups else ():
        yield f"online, cues: {cues}", online(model.changed(**SECOND_LOOK | {"cues": cues}), sequence, by_head())
    if "peers" in groups:
        yield from peer_rows(model.changed(**HEAD_USES["+ learned appearance"]), sequence, by_head())


def pair_verdicts(model, cues, encoded, truth):
    """For each cue, whether it is right about a track's true next box and as many others from the same frame."""
    example = Example("", encoded[1], rated(model, encoded)[2], truth)
    cases = cases_of(example, model.settings, np.random.default_rng(0))[0]
    rows = ~cases.contested & (cases.encounters.clarity > 0).all(axis=1)
    readings = read_cues(model.settings, cues, cases.encounters._make(column[rows] for column in cases.encounters))
    return {
        name: verdict_of(cues[name], reading).argmax(axis=1) == cases.same[rows] for name, reading in readings.items()
    }


def measure(folder, models, groups, world):
    sequence = read_sequence(folder)
    model = unseen_by(models, sequence.name)
    truth = read_truth(in_sequence(folder), sequence).boxes
    ground = read_calibration(find_calibration(folder), sequence.video[:2]) if world else None
    sequence = sequence._replace(video=sequence.video._replace(ground=ground))
    by_head = functools.cache(lambda: encoding(model.changed(**HEAD_USES["+ sightings"]), sequence))

    def score(tracks):
        if not ground:
            return tally(tracks, truth)
        tracks = tracks[on_the_ground(tracks, ground)]
        found, true = ground.positions(feet(tracks.boxes)), read_positions(folder / GROUND_TRUTH)
        return ground_tally(tracks.replace(sources=np.arange(len(tracks))), truth, found, true)

    tallies = {name: score(tracks) for name, tracks in variants(model, sequence, by_head, groups)}
    heads = Path(models[model], "progress/cues/trained")
    if "cues" not in groups or not heads.exists():
        return tallies, {}
    return tallies, pair_verdicts(model, store.load(heads).weights["cues"], by_head(), truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("checkpoints", nargs="+")
    parser.add_argument("--only", nargs="+", default=["uses"], choices=["uses", "head", "cues", "peers"])
    parser.add_argument("--world", action="store_true", help="match unsmoothed positions on the ground")
    args = parser.parse_args()
    runtime.cache_compiled_code()
    models = {store.load(folder): folder for folder in args.checkpoints}
    folders = [f for f in find_sequences(args.data_dir) if read_sequence(f).frames and unseen_by(models, f.name)]
    tallies, verdicts = collections.defaultdict(list), collections.defaultdict(list)
    for results in (measure(folder, models, args.only, args.world) for folder in folders):
        for totals, result in zip((tallies, verdicts), results, strict=True):
            for name, value in result.items():
                totals[name].append(value)
    print(format_table({name: figures(each) for name, each in tallies.items()}, decimals=1))
    for name, each in verdicts.items():
        print(f"{name}: right about {np.concatenate(each).mean():.1%} of {len(np.concatenate(each)):,} pairs")


if __name__ == "__main__":
    main()
