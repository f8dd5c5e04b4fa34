"""Fits the association core to simulated clips, and writes tracking/association/fitted.json. It reads no real video.

First the filter's constants are searched for, on tracks that are told their true boxes. Then the networks learn in
rounds: the core tracks the clips with the networks so far, and they are fitted anew to the cases that it met.
"""

import argparse
import json
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numba
import numpy as np
import optax

from tracking.association import chances, core, fitted, gains, live, motion
from tracking.association.assignment import assign
from tracking.association.state import new_state, reserve, tracks_of
from tracking.geometry.boxes import iou, paired_iou
from tracking.metrics.matching import counted, match
from tracking.scores import calibrate, calibrate_frame, new_history, unrated_chances
from tracking.settings import AssociationSettings
from tracking.simulation.clips import simulate
from tracking.table import BoxTable, Video

FIRST_SEED = 7_000_000  # far from those that the other networks learn from
FIRST_MOTION = {
    "start_speed": 1.5,
    "start_growth": 0.15,
    "start_doubt": 1.5,
    "start_agility": 0.6,
    "size_agility": 0.003,
    "wander": 1e-4,
    "size_wander": 0.006,
    "damping": 0.12,
    "size_damping": 0.15,
    "perspective": 0.7,
    "weak_noise": 7.0,
    "covered_noise": 2.0,
    "outlier": 13.0,
    "manoeuvre": 3.0,
    "drift_rate": 0.3,
    "camera_inertia": 0.4,
    "offset_seconds": 0.3,
    "usual_lag": 0.5,
    "quick_start": 3.0,
    "correction": 3.0,
}
SHARES = ("drift_rate", "camera_inertia", "usual_lag")  # these stay below 1
SEARCH_FACTORS = (2.0, 1.4)
LEAST_PROGRESS = 3e-4  # in IoU. A constant that matters less than this stays where it is
GAP_WEIGHT = 30.0  # of the first box after a gap of a second, since that is where identities are lost
LOOSE_IOU = 0.3  # a poor box still belongs to its object's track
CASES_PER_CLIP = 1500  # so that crowds do not drown the other clips
# The core also serves with other thresholds than its defaults: behind a rating, and for trails.
THRESHOLDS = ({}, {}, {}, {}, {"start_score": 0.75, "min_score": 0.1}, {"start_score": 0, "min_score": 0})
# A track that has had an object for a few boxes keeps it, or two tracks on one object would take it in turns.
INCUMBENCY = 0.3
LOYALTY = 0.3  # seconds for which a track that has strayed to another object still belongs to its own
# Inputs are blurred by noise, in standard deviations. It is strong on those by which a network could recognise a clip.
BLUR, STRONG_BLUR = 0.2, 1.0
TELLING = (
    "scene_level",
    "scene_doubt",
    "top_level",
    "usual_fit",
    "survival",
    "odd_aspect",
    "relative_size",
    "journey",
    "jolt",
)
# Whatever else holds, more of these can only speak for a match or a box, and more of those only against.
RISING = ("score", "level", "track_level", "mean_level", "recent_score", "chance", "hits", "evidence", "presence")
RISING += ("fit", "recent_fit", "gain")
FALLING = ("distance", "resize", "step", "edge_distance", "level_fall", "other_class", "claim")
FALLING += ("x_misfit", "y_misfit", "width_misfit", "height_misfit", "foot_misfit")
FALLING += ("misses", "unseen", "lateness", "youth", "nesting", "doubling", "recent_doubling")
ONE_WAY = dict.fromkeys(RISING, 1) | dict.fromkeys(FALLING, -1)
WAYS = {"match": ONE_WAY | {"overlap": 1}, "detected": ONE_WAY, "lost": ONE_WAY}
BATCH, STEPS = 4096, 8_000


class Clip(NamedTuple):
    video: Video
    detections: BoxTable
    truth: BoxTable
    objects: np.ndarray  # (N,) the true identity behind each detection, or 0
    true_rows: np.ndarray  # (N,) the row of the truth behind it, or -1
    right: np.ndarray  # (N,) whether it is close enough to that to count


def labelled(seed):
    sequence, truth = simulate(FIRST_SEED + seed)
    detections = sequence.detections
    true_rows = match(detections, truth)
    rows, spare = true_rows.copy(), np.setdiff1d(np.arange(len(truth)), true_rows)
    rows[rows < 0] = np.append(spare, -1)[match(detections[rows < 0], truth[spare], LOOSE_IOU)]
    return Clip(sequence.video, detections, truth, np.append(truth.ids, 0)[rows], rows, true_rows >= 0)


def state_of(clip, values, **settings):
    state = new_state(AssociationSettings(**settings), clip.video)
    state["scene"]["fitted"] = values
    return state


@numba.njit(error_model="numpy")
def motion_merit(pool, scenes, starts, boxes, levels, objects, true_boxes, dt):
    """Follows each object's own boxes. Returns the mean IoU with the truth of the expected and the reported boxes."""
    scene, owned, reported = scenes[0], np.zeros(len(boxes), np.int64), np.empty((1, 4))
    foresight = weights = hindsight = 0.0
    for frame in range(len(starts) - 1):
        here = slice(starts[frame], starts[frame + 1])
        given, true, shown = boxes[here], true_boxes[here], objects[here]
        columns = given, unrated_chances(levels[here]), levels[here], np.zeros(len(given), np.int64)
        _, _, near, expected, points = core.propose(pool, scenes, columns, dt)
        pairs, found = np.empty((scene.count, 2), np.int64), 0
        for t in range(scene.count):
            for row in range(len(given)):
                if owned[pool[t].serial] == shown[row]:
                    pairs[found, 0], pairs[found, 1] = t, row
                    found += 1
                    weight = 1 + GAP_WEIGHT * min(max(pool[t].unseen - scene.interval, 0.0), 1.0)
                    foresight, weights = foresight + weight * iou(expected, t, true, row), weights + weight
        core.resolve(pool, scenes, columns, dt, (pairs[:found], np.ones(found), near, expected, points))
        for track in pool[: scene.count]:
            if track.row >= 0:
                owned[track.serial] = shown[track.row]
                motion.write_corrected(track, given, track.row, scene, reported, 0)
                hindsight += iou(reported, 0, true, track.row)
    return foresight / (weights + 100), hindsight / (len(boxes) + 100)  # a clip with few boxes counts for less


def fit_motion(values, clips):
    """A search along one constant at a time, in ever smaller steps."""
    problems = []
    for clip in clips:
        right = clip.true_rows >= 0
        if right.any():
            table, truth = clip.detections[right], clip.truth[clip.true_rows[right]]
            levels = calibrate(new_history(), clip.detections).levels[right]
            starts = np.searchsorted(table.frames, np.arange(clip.video.length + 1))
            arrays = starts, table.boxes, levels, truth.ids, truth.boxes, 1 / clip.video.fps
            problems.append((clip, truth.ids.max(), arrays))

    def merit():
        total = 0.0
        for clip, objects, arrays in problems:
            state = state_of(clip, values)
            total += sum(motion_merit(reserve(state, 2 * objects), state["scene"], *arrays))
        return total / len(problems)

    constants = values["motion"]
    for name, value in FIRST_MOTION.items():
        constants[name] = value
    best = merit()
    for factor in SEARCH_FACTORS:
        for name in FIRST_MOTION:
            for step in (factor, 1 / factor):
                before = constants[name].item()
                constants[name] = before * step / (1 + (step - 1) * before * (name in SHARES))
                if (found := merit()) > best + LEAST_PROGRESS:
                    best = found
                    break
                constants[name] = before
        print(f"motion: {best:.4f}", flush=True)


class Teacher:
    """Knows which object each track, by its serial, stands for."""

    def __init__(self, clip):
        self.objects, self.votes, self.last = np.zeros((3, len(clip.detections)), np.int64)
        self.most_votes = 1 + int(LOYALTY * clip.video.fps)

    def true_matches(self, tracks, pairs, objects, overlaps):
        """(P,) bool. Of two tracks on one object the stronger claim has it. A false track takes a false box."""
        serials, shown = tracks["serial"][pairs[:, 0]], objects[pairs[:, 1]]
        same = (self.objects[serials] == shown) & (shown > 0)
        both_false = (self.last[serials] == 0) & (shown == 0) & (overlaps > LOOSE_IOU)
        claims = 3 - 1 / (1 + tracks["evidence"]) - INCUMBENCY * (tracks["misses"] > 0)
        merits = same * claims[pairs[:, 0]] + both_false * overlaps
        labels = np.zeros(len(pairs) + 1, bool)  # the last place takes the index -1
        labels[assign(pairs, merits, len(tracks), len(objects))] = True
        return labels[:-1]

    def note(self, serials, shown):
        """Takes the (M,) tracks that have taken boxes, and the objects that those show."""
        self.last[serials] = shown
        serials, shown = serials[shown > 0], shown[shown > 0]
        self.objects[serials] = np.where(self.votes[serials] > 0, self.objects[serials], shown)
        votes = self.votes[serials] + np.where(self.objects[serials] == shown, 1, -1)
        self.votes[serials] = np.minimum(votes, self.most_votes)


def cases_of(clip, values, guidance, rng):
    """What each network meets in a clip, as lists of columns. `guidance` is added to the gain of each true match."""
    state = state_of(clip, values, coast=2.0, **rng.choice(THRESHOLDS))
    scenes, history, teacher, dt = state["scene"], new_history(), Teacher(clip), 1 / clip.video.fps
    table, truth, scene = clip.detections, clip.truth, scenes[0]
    judged = np.append(counted(truth), True)[clip.true_rows] | ~clip.right
    given = np.column_stack([table.boxes, table.scores, table.classes])
    cases, share = {"match": [], "detected": [], "lost": []}, CASES_PER_CLIP / max(len(table), 1)
    for here, there in zip(table.frame_slices(clip.video.length), truth.frame_slices(clip.video.length), strict=True):
        rows, boxes, scores, classes = live.unpack(given[here], False)
        objects, (normalised, levels) = clip.objects[here][rows], np.empty((2, len(rows)))
        calibrate_frame(history, scores, normalised, levels)
        pool, columns = reserve(state, len(rows)), (boxes, unrated_chances(levels), levels, classes)

        proposal = pairs, odds, _, expected, points = core.propose(pool, scenes, columns, dt)
        inputs = gains.match_inputs(tracks_of(state), expected, pairs, columns, points, scene)
        labels = teacher.true_matches(tracks_of(state), pairs, objects, inputs["overlap"])
        odds += guidance * (2 * labels - 1)
        core.resolve(pool, scenes, columns, dt, proposal)
        live.report(pool, scenes, history, given[here], rows, columns, False)

        tracks = tracks_of(state)
        holders = live.holders(tracks, len(boxes))
        taken = rows[tracks["row"][holders]]
        shown, told = clip.objects[here][taken], judged[here][taken]
        teacher.note(tracks["serial"][holders], shown)
        if rng.random() < share:
            cases["match"].append((inputs, labels, pairs.copy()))
            inputs = chances.detected_inputs(tracks, holders[told], boxes, levels, history[0]["rescaled"], scene)
            cases["detected"].append((inputs, clip.right[here][taken[told]]))
            lost, places = live.lately_lost(tracks, scenes)
            if len(lost):
                right = is_there(teacher.objects[tracks["serial"][lost]], places, truth[there], shown)
                cases["lost"].append((chances.lost_inputs(tracks, lost, places, scene), right))
    return cases


def is_there(objects, boxes, truth, shown):
    """(L,) bool: whether each of the (L,) objects is in its (L, 4) box, and not `shown` by another track."""
    truth = truth[counted(truth) & ~np.isin(truth.ids, shown)]
    ours, theirs = np.nonzero(objects[:, None] == truth.ids)
    right = np.zeros(len(objects), bool)
    right[ours] = paired_iou(boxes[ours], truth.boxes[theirs]) >= 0.5
    return right


def match_chances(odds, tracks, boxes):
    """(P,) the chance of each pair among all one-to-one matchings, by belief propagation (Williams and Lau, 2014)."""
    weights, to_track = jnp.exp(odds.clip(-30, 11)), jnp.ones_like(odds)

    def others(values, groups):
        return 1 + jnp.maximum(jax.ops.segment_sum(values, groups, BATCH)[groups] - values, 0)

    for _ in range(6):
        to_box = weights / others(weights * to_track, tracks)
        to_track = 1 / others(to_box, boxes)
    return to_box * to_track / (1 + to_box * to_track)


def fit_network(cases, ways, rng, steps):
    """A NETWORK by maximum likelihood, from the columns of many frames. Matches compete within their frame."""
    cases = [cases[k] for k in rng.permutation(len(cases))]
    inputs = np.concatenate([case[0].view(np.float32) for case in cases]).reshape(-1, fitted.MOST_INPUTS)
    labels = np.concatenate([case[1] for case in cases]).astype(np.float32)
    centre, scale = inputs.mean(axis=0, dtype=float), inputs.std(axis=0, dtype=float) + 1e-3
    inputs = ((inputs - centre) / scale).astype(np.float32)
    groups = None
    if len(cases[0]) > 2:
        frames = np.repeat(np.arange(len(cases)), [len(case[1]) for case in cases])
        groups = frames[:, None] * 8192 + np.concatenate([case[2] for case in cases])

    def forward(network, x):
        return jax.nn.relu(x @ network["weights"] + network["biases"]) @ network["readout"] + network["offset"]

    # Half of the units speak for a case and half against, so the sign of every weight of a one-way input is known.
    sides = np.resize([1, -1], fitted.HIDDEN_UNITS)
    signs = np.outer([ways.get(name, 0) for name in cases[0][0].dtype.names], sides)

    def monotone(network):
        weights, readout = network["weights"], network["readout"]
        return network | {"weights": weights * (weights * signs >= 0), "readout": readout * (readout * sides >= 0)}

    @jax.jit
    def learn(network, state, x, y, competitors):
        odds, backward = jax.vjp(lambda network: forward(network, x), network)
        found = jax.nn.sigmoid(odds) if competitors is None else match_chances(odds, *competitors)
        updates, state = optimiser.update(backward((found - y) / BATCH)[0], state, network)
        return monotone(optax.apply_updates(network, updates)), state, jnp.mean((found - y) ** 2)

    network = {
        "weights": rng.normal(0, fitted.MOST_INPUTS**-0.5, fitted.NETWORK["weights"].shape)
        * inputs.any(axis=0)[:, None],
        "biases": np.zeros(fitted.HIDDEN_UNITS),
        "readout": 0.08 * sides,
        "offset": np.zeros(()),
    }
    network = jax.tree.map(jnp.float32, network)
    optimiser = optax.adamw(optax.cosine_decay_schedule(0.02, steps), weight_decay=0.02)
    noise = rng.standard_normal((2 * BATCH, fitted.MOST_INPUTS), np.float32) * inputs.any(axis=0)
    blur = np.float32([STRONG_BLUR if name in TELLING else BLUR for name in cases[0][0].dtype.names])
    state, errors = optimiser.init(network), []
    for start in rng.integers(len(labels) - BATCH, size=steps):
        batch = slice(start, start + BATCH)
        competitors = None if groups is None else [np.unique(side, return_inverse=True)[1] for side in groups[batch].T]
        network, state, error = learn(
            network, state, inputs[batch] + blur * noise[start % BATCH :][:BATCH], labels[batch], competitors
        )
        errors.append(error)
    print(f"  {len(labels):,} cases, {labels.mean():.2f} true, Brier score {np.mean(errors[-1000:]):.4f}", flush=True)
    weights = np.asarray(network["weights"]) / scale[:, None]
    return weights, network["biases"] - centre @ weights, network["readout"], network["offset"]


def write(values):
    """One line for each constant or array, to five digits."""

    def line(name, array):
        rounded = np.vectorize(lambda value: float(f"{value:.5g}"))(array)
        return f'  "{name}": {json.dumps(rounded.tolist())}'

    parts = []
    for part in reversed(fitted.FITTED.names):
        lines = ",\n".join(line(name, values[part][name][0]) for name in values[part].dtype.names)
        parts.append(f' "{part}": {{\n{lines}\n }}')
    fitted.FILE.write_text("{\n" + ",\n".join(parts) + "\n}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=1200, help="for the networks")
    parser.add_argument("--motion_clips", type=int, default=120, help="for the filter. 0 keeps its constants")
    args = parser.parse_args()
    clips, rng = [labelled(seed) for seed in range(args.clips)], np.random.default_rng(0)
    values = np.zeros(1, fitted.FITTED)
    values["motion"] = fitted.read_fitted()["motion"]
    if args.motion_clips:
        fit_motion(values, clips[: args.motion_clips])
    # The first round is led by the truth, and the others follow the networks' own mistakes.
    for guidance, some in ((1.0, clips[: args.clips // 4]), (0.0, clips[-args.clips // 3 :]), (0.0, clips)):
        found = [cases_of(clip, values, guidance, rng) for clip in some]
        for name in found[0]:
            if cases := [case for each in found for case in each[name]]:
                values[name] = fit_network(cases, WAYS[name], rng, STEPS * len(some) // len(clips))
    write(values)


if __name__ == "__main__":
    main()
