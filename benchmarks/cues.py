"""What the networks that read motion add to online tracking, in IDF1, beside chance and an oracle.

The live tracker runs as it is, and only the judge of a return or of a match is exchanged. With --world it says instead
where the MOTA on the ground is lost.
"""

import argparse
import contextlib
import functools
from pathlib import Path
from unittest import mock

import numpy as np

from stpp_jax import runtime, step
from stpp_jax.cues import returns
from stpp_jax.offline import track_table
from stpp_jax.tracker import track_online
from stpp_jax.training.labels import IDENTITY_IOU, true_identities
from tracking.association import core
from tracking.geometry.ground import feet
from tracking.geometry.positions import ground_positions, on_the_ground
from tracking.io.annotations import in_sequence
from tracking.io.calibration import find_calibration, read_calibration
from tracking.io.hints import Hints
from tracking.io.sequences import GROUND_TRUTH, find_sequences, read_sequence
from tracking.io.truth import read_positions, read_truth
from tracking.metrics.benchmark import figures, ground_tally, tally
from tracking.metrics.evaluation import format_table
from tracking.metrics.matching import match
from tracking.metrics.unlabelled import without_ignored

NUDGE = 0.3  # the spread of the noise on a match's log odds, which shows what luck is worth
ORACLE_ODDS = 4.0
LINEAR = {"longest_absence": 0, "cues": "none"}


class Oracle:
    """Knows whom each of a sequence's boxes shows."""

    def __init__(self, sequence, truth):
        self.fps, self.truth, self.owners, self.people = sequence.video.fps, truth, {}, None

    def who(self, boxes, frame):
        """(N,) true identities, or -1, for (N, 4) boxes of one frame."""
        truth = self.truth[self.truth.between(frame, frame + 1)]
        return true_identities(truth.of(np.full(len(boxes), frame), boxes), truth)

    def returns(self, _, pairs):
        """An identity stands for the object of its last box."""
        times = np.append(pairs.paths["times"][:, -1], pairs.paths["times"][0, -1] + pairs.seconds[0])
        *before, now = np.round(times * self.fps).astype(int) - 1
        left = np.array([self.who(box[None], frame)[0] for box, frame in zip(pairs.paths["box"], before, strict=True)])
        came = np.array([self.who(row[None, :4], now)[0] for row in pairs.rows])
        return ((left == came) & (came >= 0)) / pairs.seconds

    def matches(self, tracks, pairs, boxes, clock):
        """(P,) log odds. A track stands for the first object that it had."""
        if clock == 0:  # a tracker rehearses before it starts
            self.owners.clear()
        for serial, row in tracks[["serial", "row"]][tracks["row"] >= 0].tolist():  # those of the frame before
            if self.people[row] >= 0:
                self.owners.setdefault(serial, self.people[row])
        self.people = self.who(boxes, round(clock * self.fps))
        owners = np.array([self.owners.get(serial, -1) for serial in tracks["serial"].tolist()], int)
        owner, person = owners[pairs[:, 0]], self.people[pairs[:, 1]]
        return ORACLE_ODDS * np.where(owner == person, 1, -1) * (owner >= 0) * (person >= 0)


def judging_returns(judge):
    return mock.patch.object(returns, "return_odds", judge)


def amending_matches(amendment):
    """Adds `amendment(tracks, pairs, boxes, clock)` to the gains of the live tracks' matches."""

    def amended_step(pool, scenes, columns, dt):
        proposal = pairs, gains, *_ = core.propose(pool, scenes, columns, dt)
        gains += amendment(pool[: scenes[0]["count"]], pairs, columns[0], scenes[0]["clock"])
        core.resolve(pool, scenes, columns, dt, proposal)

    def associate(*arguments, plain=step.associate):
        with mock.patch.object(core, "step", amended_step):
            return plain(*arguments)

    return mock.patch.object(step, "associate", associate)


def variants(model, sequence, truth):
    """Each row's settings, and what is exchanged for it."""
    rng, as_it_is = np.random.default_rng(0), contextlib.nullcontext()
    rows = {
        "linear prior": (LINEAR, as_it_is),
        "returns: network": ({}, as_it_is),
        "returns: chance": ({}, judging_returns(lambda _, pairs: rng.normal(size=len(pairs.rows)))),
        "returns: nearest": ({}, judging_returns(lambda _, pairs: 1 - abs(pairs.step))),
        "returns: oracle": ({}, judging_returns(Oracle(sequence, truth).returns)),
        "matches: chance": (LINEAR, amending_matches(lambda _, pairs, *__: rng.normal(0, NUDGE, len(pairs)))),
        "matches: oracle": (LINEAR, amending_matches(Oracle(sequence, truth).matches)),
    }
    if "integrator" in model.weights:
        rows |= {f"matches: {cue}": (LINEAR | {"cues": cue}, as_it_is) for cue in ("motion", "interaction")}
    return rows


def in_the_image(model, folder, wanted):
    sequence = read_sequence(folder, Hints(frames=False))
    truth = read_truth(in_sequence(folder), sequence)
    for name, (options, exchange) in variants(model, sequence, truth.boxes).items():
        if any(part in name for part in wanted):
            with exchange:
                tracks = track_online(model.changed(**options), sequence.detections, sequence.video)
            yield name, tally(without_ignored(tracks, truth), truth.boxes)


def on_the_plane(model, folder, frames):
    sequence = read_sequence(folder, Hints(frames=frames))
    video, pictures = sequence.video, sequence.frames and sequence.frames.read
    ground = read_calibration(find_calibration(folder), video[:2])
    truth, true = read_truth(in_sequence(folder), sequence).boxes, read_positions(folder / GROUND_TRUTH)
    for mode, track in (("offline", track_table), ("online", track_online)):
        tracks = track(model, sequence.detections[on_the_ground(sequence.detections, ground)], video, pictures)
        tracks = tracks[on_the_ground(tracks, ground)]
        found, rows = ground_positions(tracks, ground, video.fps, mode == "online"), match(tracks, truth, IDENTITY_IOU)
        tracks, matched = tracks.replace(sources=np.arange(len(tracks))), rows >= 0
        exact = np.where(matched[:, None], true[truth.sources[rows]], found)
        yield f"{mode}, bare feet", ground_tally(tracks, truth, ground.positions(feet(tracks.boxes)), true)
        yield f"{mode}, as written", ground_tally(tracks, truth, found, true)
        yield f"{mode}, true feet", ground_tally(tracks, truth, exact, true)
        yield (
            f"{mode}, uncounted excused",
            ground_tally(tracks[~matched | (truth.scores[rows] != 0)], truth, found, true),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dirs", nargs="+", type=Path)
    parser.add_argument("--checkpoint", default="shipped")
    parser.add_argument("--only", nargs="+", default=[""], help="the rows whose names have one of these words")
    parser.add_argument("--world", action="store_true")
    parser.add_argument("--noframes", action="store_true", help="for --world. The other table never reads frames")
    args = parser.parse_args()
    model, table = runtime.open_model(args.checkpoint, {}), {}
    measure = functools.partial(on_the_plane, frames=not args.noframes)
    measure, figure = (measure, "MOTA") if args.world else (functools.partial(in_the_image, wanted=args.only), "IDF1")
    for data_dir in args.data_dirs:
        tallies = [dict(measure(model, folder)) for folder in find_sequences(data_dir)]
        for row in tallies[0]:
            table.setdefault(row, {})[data_dir.name] = figures([each[row] for each in tallies])[figure]
    print(format_table({name: row | {"mean": float(np.mean([*row.values()]))} for name, row in table.items()}, 1))


if __name__ == "__main__":
    main()
