import numpy as np
import pytest
from scipy.stats import norm

from tracking.association import gallery, metric
from tracking.association.sequence import Cues, associate
from tracking.association.state import new_state, tracks_of
from tracking.linking.appearance import Looks
from tracking.linking.tracklets import Tracklets
from tracking.settings import AssociationSettings
from tracking.table import BoxTable, Video

VIDEO, OBJECTS = Video(1280, 720, 10, 120), 6


def queue(individuality, size=32, nuisance=0.0):
    """Objects that stand apart. Their embeddings drift, and share a large mean."""
    rng = np.random.default_rng(0)
    frames, ids = np.divmod(np.arange(VIDEO.length * OBJECTS), OBJECTS)
    drift = np.zeros((VIDEO.length, OBJECTS, size))
    for frame in range(VIDEO.length):
        drift[frame] = 0.7 * drift[frame - 1] + 0.3 * rng.normal(size=(OBJECTS, size))
    looks = 5 + individuality * rng.normal(size=(OBJECTS, size)) + drift
    looks[..., :2] += nuisance * rng.normal(size=(VIDEO.length, OBJECTS, 2))
    table = BoxTable.of(frames, np.add([10, 100, 60, 230], np.outer(ids, [200, 0, 200, 0])), ids=ids)
    return table.replace(levels=table.scores, serials=ids, embeddings=looks.reshape(-1, size))


def offline_odds(table):
    """(OBJECTS, OBJECTS), across a gap of three seconds."""
    table = table[(table.frames < 60) | (table.frames >= 90)]
    halves = Tracklets.of(table.replace(ids=table.ids + OBJECTS * (table.frames >= 90)))
    pairs = np.argwhere(np.ones((OBJECTS, OBJECTS))) + np.array([0, OBJECTS])
    return Looks.of(table, VIDEO.fps).log_odds(halves, pairs).reshape(OBJECTS, OBJECTS)


def live_odds(table):
    state = new_state(AssociationSettings(), VIDEO)
    associate(state, table[table.frames < 85], VIDEO._replace(length=115), Cues(cosine=True))
    pairs = np.argwhere(np.ones((OBJECTS, OBJECTS)))
    odds = gallery.evidence(state, tracks_of(state), table.embeddings[table.frames == 115], pairs)
    return odds.reshape(OBJECTS, OBJECTS)


@pytest.mark.parametrize("odds_of", [offline_odds, live_odds])
@pytest.mark.parametrize("form", [{}, {"size": 600}, {"nuisance": 8.0}])
def test_distinct_things_are_told_apart(odds_of, form):
    odds = odds_of(queue(1.0, **form))
    assert odds.diagonal().min() > 1 and odds[~np.eye(OBJECTS, dtype=bool)].max() < 0


@pytest.mark.parametrize("odds_of", [offline_odds, live_odds])
def test_identical_things_say_next_to_nothing(odds_of):
    assert abs(odds_of(queue(0.0))).max() < 0.5


def test_the_ratio_is_that_of_two_normal_densities(monkeypatch):
    monkeypatch.setattr(metric, "LEAST_DOUBT", 0)
    rng, cosines = np.random.default_rng(0), np.linspace(0.15, 0.7, 5)
    tally = metric.tally(rng.normal(0.7, 0.2, 50_000), np.zeros(50_000), rng.normal(0.1, 0.2, 50_000))
    expected = norm.logpdf(cosines, 0.7, 0.2) - norm.logpdf(cosines, 0.1, 0.2)
    np.testing.assert_allclose(metric.log_ratios(tally, cosines, np.zeros(5), np.ones(5)), expected, atol=0.1)
