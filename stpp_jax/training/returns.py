"""What the network for returns learns from: the newcomers that meet an object at the border, and who each is."""

import jax
import numpy as np

from stpp_jax.cues.returns import return_inputs
from stpp_jax.networks.scorer import Inputs
from stpp_jax.settings import Settings
from stpp_jax.training.examples import Example
from stpp_jax.training.labels import Labels, identity_at, true_identities
from tracking.association.paths import IDENTITY
from tracking.association.returns import FEWEST_BOXES, rejoin
from tracking.features.returns import Returns
from tracking.linking.tracklets import Tracklets

LIKELY = 0.5  # the score of a box that the live tracker would about report


def return_cases(example: Example, names: tuple[str, ...], settings: Settings) -> list[tuple[Inputs, Labels]]:
    """One entry for an example whose detections have `serials`, or none. A teacher rejoins the true returns."""
    boxes, video = example.detections, example.video
    boxes = boxes.bare().replace(ids=boxes.serials, true_ids=true_identities(boxes, example.truth))
    boxes = boxes[(boxes.ids >= 0) & (boxes.scores > LIKELY)]
    tracks = boxes[np.bincount(boxes.ids)[boxes.ids] >= FEWEST_BOXES].renumbered()
    tracklets, cases = Tracklets.of(tracks), []
    everyone = np.arange(len(tracklets.first))
    at_start, at_end = (identity_at(tracklets, rows, everyone, video.fps) for rows in (tracklets.first, tracklets.last))

    def teacher(pairs: Returns) -> np.ndarray:
        old, new = pairs.paths["identity"] - 1, pairs.rows[:, IDENTITY].astype(int) - 1
        same = (at_end[old] == at_start[new]) & (at_start[new] >= 0)
        at_end[old[same]] = at_end[new[same]]
        labels = Labels(same[:, None], pairs.each(1.0), np.empty((len(same), 0)), pairs.each(0.0))
        cases.append((return_inputs(pairs, names), labels))
        return same / pairs.seconds

    rejoin(tracks, video, settings.cues.longest_absence, teacher)
    return [jax.tree.map(lambda *parts: np.concatenate(parts), *cases)] if cases else []
