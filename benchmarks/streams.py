"""What the point process over outcomes knows of noisy boxes, beside chance and an oracle: AP for each folder of clips.

The oracle knows the true label of every box up to the last tick, and gives the share of noisy ones in the box's cell.
"""

import argparse
from pathlib import Path

import numpy as np

from stpp_jax import step
from stpp_jax.checkpoints import store
from stpp_jax.point_process import outcomes, passes
from stpp_jax.point_process.ratings import NOISY
from stpp_jax.training.examples import read_examples
from stpp_jax.training.labels import label_detections
from tracking.features.outcomes import TRUTHS, cells_of
from tracking.metrics.precision import average_precision
from tracking.scores import chance, new_history

FADING = 0.9  # of the oracle's counts at each tick
COLUMNS = ("base rate", "intensity", "oracle", "rating", "with oracle")


def surprises(model, detections, video):
    """For each box, from earlier ticks in its cell: the share that were noisy, and how far their ratings fell short."""
    settings = model.settings.process
    state, shape = outcomes.new_state(settings), (settings.grid_height, settings.grid_width)
    sums, found = np.zeros((*shape, 3)), []
    for boxes, part, _ in outcomes.spans(state, detections, video):
        cells = cells_of(boxes, part, *shape)
        count, noisy, expected = sums[cells].T
        found.append(np.column_stack([(noisy + 0.1) / (count + 1), np.log((noisy + 1) / (expected + 1))]))
        sums *= FADING
        np.add.at(sums, cells, np.column_stack([np.ones(len(boxes)), boxes.noisy, chance(boxes.ratings[:, NOISY])]))
        outcomes.restart(state)
    return np.concatenate(found).T


def verdicts(model, example):
    detections = passes.rated(model, {}, step.admit(new_history(), example.detections, True), example.video)
    labels = label_detections(detections, example.truth, "unmatched")
    share, shortfall = surprises(model, detections.replace(noisy=labels.events[:, 0]), example.video)
    intensity = np.nan_to_num(detections.log_intensities[:, TRUTHS.index("noisy")], nan=outcomes.FIRST_LOG_INTENSITY)
    rating = detections.ratings[:, NOISY]
    return np.column_stack([labels.events[:, 0], intensity, share, rating, rating + shortfall])[labels.weight > 0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--checkpoint", default="shipped")
    args = parser.parse_args()
    model = store.load(args.checkpoint)
    print(f"{'':24}", *(f"{column:>12}" for column in COLUMNS))
    for folder in args.folders:
        noisy, *scores = np.concatenate([verdicts(model, each) for each in read_examples([folder], frames=False)]).T
        figures = noisy.mean(), *(average_precision(noisy > 0, score) for score in scores)
        print(f"{'/'.join(folder.parts[-2:]):24}", *(f"{figure:12.3f}" for figure in figures), flush=True)
