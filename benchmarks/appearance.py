"""How much of a likelihood ratio should count? Simulated clips have embeddings that range from useless to excellent.

`shuffled` deals each clip's embeddings out at random, so they should change nothing.
"""

import argparse
from unittest import mock

import numpy as np

import stpp_jax
from stpp_jax import runtime
from stpp_jax.offline import track_table
from tracking.association import gallery
from tracking.linking import appearance
from tracking.metrics.benchmark import figures, tally
from tracking.metrics.evaluation import format_table
from tracking.simulation.clips import simulate
from tracking.table import BoxTable

FIRST_SEED = 1_000_000
MOST_BOXES = 5000


def online(model, detections, video):
    tracker, rows = stpp_jax.Tracker(video[:2], video.fps, checkpoint=model), detections.frame_slices(video.length)
    given = np.column_stack([detections.boxes, detections.scores, detections.classes])
    found = [tracker.update(given[each], embeddings=detections.embeddings[each]) for each in rows]
    frames, found = np.repeat(np.arange(video.length), list(map(len, found))), np.concatenate(found)
    return BoxTable.of(frames, found[:, :4], ids=found[:, 4])


def measure(model, clips, factor, shuffled=False):
    """HOTA, with so many times the usual trust."""
    rng, tallies = np.random.default_rng(0), {track_table: [], online: []}
    live, linking = (mock.patch.object(module, "TRUST", factor * module.TRUST) for module in (gallery, appearance))
    with live, linking:
        for (_, video, detections, *_), truth in clips:
            given = detections.replace(embeddings=rng.permutation(detections.embeddings)) if shuffled else detections
            for track, each in tallies.items():
                each.append(tally(track(model, given, video), truth))
    return dict(zip(("offline", "online"), (figures(each)["HOTA"] for each in tallies.values()), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=30)
    model = runtime.open_model("shipped", {}).using(external_embeddings=True)
    clips = (simulate(FIRST_SEED + k, appearance=True, cuts=False) for k in range(parser.parse_args().clips))
    clips = [(sequence, truth) for sequence, truth in clips if len(truth) and 0 < len(sequence.detections) < MOST_BOXES]
    table = {f"{factor} × the trust": measure(model, clips, factor) for factor in (0, 0.5, 1, 2)}
    print(format_table(table | {"shuffled": measure(model, clips, 1, shuffled=True)}, decimals=1))


if __name__ == "__main__":
    main()
