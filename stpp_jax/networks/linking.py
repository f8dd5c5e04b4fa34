"""The scoring network at work on tracklets and tracks."""

from typing import NamedTuple

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.networks.scorer import Inputs, score
from stpp_jax.point_process.ratings import OFFSET_UNIT
from tracking.features import Features
from tracking.features.likeness import LIKENESS
from tracking.features.pairs import PAIRS, velocities
from tracking.features.rivals import RIVALS, Contest
from tracking.features.track_boxes import TRACK_BOXES
from tracking.geometry.boxes import corrected
from tracking.linking.appearance import Looks
from tracking.linking.candidates import Candidates
from tracking.linking.tracklets import Tracklets
from tracking.polish.proposals import Proposals
from tracking.scores import HEADROOM, chance
from tracking.table import BoxTable, Video

# The polish doubts any gap in a flawless video, since some labels leave hidden objects out. Yet the object is there.
BRIDGE_SHARE = 0.25  # of `keep_chance`, which is enough in a short gap between sure boxes
MOST_DOUBT = 7.0  # by which it may divide the odds of a rated box, however unlike the simulator's a video is
LARGEST_POLISH = 1.0  # of an offset


class Evidence(NamedTuple):
    """All that the networks read of P candidate links."""

    pairs: np.ndarray  # (P, 2)
    gaps: np.ndarray  # (P,) frames
    features: Features
    velocities: np.ndarray
    log_ratios: np.ndarray  # (P,) that are added to the logits


def link_chances(model: Model, candidates: Candidates, looks: Looks | None = None) -> np.ndarray:
    """(P,): a pair is scored by its boxes, then amended by its appearance, and then by its rivals."""
    names = model.features("pairs") + model.features("second_links") * model.learned_appearance
    evidence = gather_evidence(candidates, names)
    if looks:
        evidence = evidence._replace(log_ratios=looks.log_odds(candidates.tracklets, candidates.pairs))
    return chance(score(model, "rivals", rival_inputs(model, evidence))[:, 0])


def gather_evidence(candidates: Candidates, names: tuple[str, ...]) -> Evidence:
    features = PAIRS.compute(names, candidates)
    if "whitened" in candidates.tracklets.table:
        features |= LIKENESS.compute(names, candidates)
    return Evidence(candidates.pairs, candidates.gaps, features, velocities(candidates), np.zeros(len(candidates.gaps)))


def pair_inputs(evidence: Evidence) -> Inputs:
    return evidence.features, {"velocities": evidence.velocities}


def appearance_inputs(evidence: Evidence, logits: np.ndarray) -> Inputs:
    """For the pair network's (P, 1) logits."""
    return evidence.features | {"pair_logit": logits[:, 0]}, {"prior": logits}


def rival_inputs(model: Model, evidence: Evidence) -> Inputs:
    hidden, logits = score(model, "pairs", pair_inputs(evidence), with_hidden=True)
    if "second_links" in model.weights and not evidence.features.keys().isdisjoint(LIKENESS):
        logits = score(model, "second_links", appearance_inputs(evidence, logits))
    logits = logits + evidence.log_ratios[:, None]
    contest = Contest(evidence.pairs, evidence.gaps, logits[:, 0])
    features = {"pair_logit": logits[:, 0]} | RIVALS.compute(model.features("rivals") or RIVALS, contest)
    features |= dict(zip(hidden_names(hidden.shape[1]), hidden.T, strict=True))
    return features, {"prior": logits}


def hidden_names(units: int) -> list[str]:
    """The pair network's last hidden layer, as features."""
    return [f"pair_hidden_{unit}" for unit in range(units)]


def polish(model: Model, tracks: Tracklets, detections: BoxTable, video: Video) -> BoxTable:
    """The finished tracks in frame order. A box's score is its chance of being right."""
    proposals = Proposals(tracks, detections, video)
    (table, inputs), flawless = polish_inputs(proposals, model.features("polish")), proposals.flawless
    del proposals  # this is where a window needs the most memory
    answers = score(model, "polish", inputs)
    boxes = corrected(table.boxes, OFFSET_UNIT * answers[:, 1:], LARGEST_POLISH, table.raw_boxes)
    chances, settings = chance(answers[:, 0]), model.settings.linking
    if model.rates:
        chances = np.maximum(chances, table.scores / (table.scores + MOST_DOUBT * (1 - table.scores)))
    scores = np.minimum(chances, _ceilings(tracks)[table.ids])
    kept = (chances > settings.keep_chance) & ((table.sources >= 0) | (scores > settings.fill_chance))
    kept |= table.bridging & (scores > BRIDGE_SHARE * settings.keep_chance)
    if flawless:
        detected = table.sources >= 0
        boxes[detected], kept = table.raw_boxes[detected], kept | detected
    return table.bare().replace(boxes=boxes, scores=scores)[kept]


def _ceilings(tracks: Tracklets) -> np.ndarray:
    """(T,) the highest score that each track may report. Scores that do not count at face value set no limit."""
    table, ceilings = tracks.table, np.zeros(len(tracks.first))
    np.maximum.at(ceilings, table.ids, np.where(table.levels == table.raw_scores, HEADROOM * table.levels, 1))
    return ceilings


def polish_inputs(proposals: Proposals, names: tuple[str, ...]) -> tuple[BoxTable, Inputs]:
    """For the boxes that are within the video, in frame order."""
    frames = proposals.table.frames
    rows = np.flatnonzero((frames >= 0) & (frames < proposals.video.length))
    rows = rows[np.argsort(frames[rows], kind="stable")]
    opinions = np.stack(list(proposals.opinions.values()), axis=1, dtype=np.float32)[rows] / OFFSET_UNIT
    features = TRACK_BOXES.compute(names, proposals)
    for name, column in features.items():
        features[name] = column[rows]
    return proposals.table[rows], (features, {"opinions": opinions})
