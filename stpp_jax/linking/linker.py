"""The learned linker: level by level, over growing gaps."""

import functools
from collections.abc import Callable

import jax
import numpy as np

from stpp_jax.batching import map_rows
from stpp_jax.checkpoints.model import Model
from stpp_jax.linking.networks import LinkAmender, PairNetwork
from stpp_jax.point_process.ratings import chance
from tracking.linking.context import Context
from tracking.linking.evidence import Evidence, gather_evidence
from tracking.linking.rivals import rival_features
from tracking.linking.successors import best_successors
from tracking.linking.tracklets import Tracklets
from tracking.settings import LinkingSettings

# The longest gap, in seconds, that each level closes. It sees rivals twice as far.
LEVELS = (0.05, 0.25, 0.6, 1.2, 2.5, 5.0, 8.0)

Judge = Callable[[Tracklets, Evidence], np.ndarray]  # the (P,) chance of each link

_pair_scorer = functools.cache(lambda units: jax.jit(PairNetwork(units).apply))
_amend = jax.jit(LinkAmender().apply)


def link(
    tracklets: Tracklets, context: Context, judge: Judge, settings: LinkingSettings
) -> tuple[Tracklets, np.ndarray]:
    """The joined tracks, and for each detection the chance of the link that leads to it, or 1."""
    certainty = np.ones(len(context.detections))
    for level in LEVELS:
        evidence = gather_evidence(tracklets, context, min(2 * level + 0.4, LEVELS[-1]))
        chances = judge(tracklets, evidence) * (evidence.gaps <= max(level * context.video.fps, 1))
        groups = best_successors(tracklets, evidence.pairs, chances, settings.link_chance)
        # Of the pairs that now lead to a tracklet from within its own group, the likeliest is its link.
        a, b = evidence.pairs.T
        best = np.zeros(len(groups))
        np.maximum.at(best, b, chances * (groups[a] == groups[b]))
        certainty[tracklets.table.sources[tracklets.first[best > 0]]] = best[best > 0]
        tracklets = tracklets.joined(groups)
    return tracklets.lasting(settings.shortest_track, context.video), certainty


def by_motion(model: Model, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's embedding and logit, from the boxes alone."""
    scorer = _pair_scorer(model.settings.linking.motion_units)
    return map_rows(scorer, model.weights["pairs"], evidence.features, evidence.velocities)


def with_likeness(evidence: Evidence, logits: np.ndarray) -> np.ndarray:
    """(P, F): the input of the network that amends the logits by appearance."""
    return np.column_stack([logits / 4, np.log(evidence.gaps) / 2 - 1, evidence.likeness])


def contested(model: Model, evidence: Evidence) -> np.ndarray:
    """(P, F): the input of the rival network."""
    embedding, logits = by_motion(model, evidence)
    if evidence.likeness.size and "second_links" in model.weights and "appearance" in model.settings.cues.names:
        logits = map_rows(_amend, model.weights["second_links"], with_likeness(evidence, logits))
    return np.column_stack([logits / 4, rival_features(evidence.pairs, evidence.gaps, logits), embedding])


def link_chances(model: Model, _: Tracklets, evidence: Evidence) -> np.ndarray:
    return chance(map_rows(_amend, model.weights["rivals"], contested(model, evidence)))
