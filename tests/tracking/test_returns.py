import numpy as np
import pytest

from tracking.association import returns
from tracking.association.state import new_state, reserve
from tracking.features.returns import RETURNS
from tracking.settings import AssociationSettings
from tracking.table import BoxTable, Video

VIDEO = Video(1000, 600, 10, 200)
TIME = np.arange(VIDEO.length) / VIDEO.fps


def filmed(*paths):
    """Boxes of 40 × 80 on (T,) complex paths while in view, under a new identity each time. Also who each is."""
    rows = []
    for who, path in enumerate(paths):
        shown = abs(path.real - 500) < 500
        visit = np.cumsum(np.diff(shown, prepend=False))
        corners = np.column_stack([path.real - 20, path.imag - 40, path.real + 20, path.imag + 40])
        rows.append(np.column_stack([range(len(path)), corners, 100 * who + visit])[shown])
    rows = np.concatenate(rows)
    tracks = BoxTable.of(rows[:, 0], rows[:, 1:5], ids=rows[:, 5])
    return tracks.renumbered(), tracks.ids // 100


def players():
    """Two step out at the right for about two seconds, again and again. One stays in, and one comes late."""
    swing = 250 * np.cos(TIME + 2)
    return 850 + swing + 100j, 860 + swing + 300j, 400 + swing + 500j, -300 + 40 * TIME + 200j


def nearest(pairs):
    return 1 - abs(pairs.step)


def live(tracks, longest, judge):
    """The identities that `recognise` leaves, when a core numbers each track as it first sees it."""
    state, core, found = returns.new_returns(VIDEO), new_state(AssociationSettings(), VIDEO), []
    pool, scene = reserve(core, tracks.ids.max() + 1), core["scene"]
    scene["count"] = len(pool)
    for rows in tracks.frame_slices(VIDEO.length):
        frame = tracks[rows]
        for track in frame.ids[pool["identity"][frame.ids] == 0]:
            scene["identities"] += 1
            pool["identity"][track] = scene["identities"][0]
        reported = np.column_stack([frame.boxes, pool["identity"][frame.ids], frame.scores, frame.classes, frame.ids])
        returns.recognise(state, core, reported, 1 / VIDEO.fps, longest, judge)
        found.append(reported[:, 4])
    return np.concatenate(found)


def offline(tracks, longest, judge):
    return returns.rejoin(tracks, VIDEO, longest, judge).ids


@pytest.mark.parametrize("identities", [live, offline])
def test_objects_that_come_back_are_known_again(identities):
    tracks, who = filmed(*players())
    assert tracks.ids.max() > 7
    np.testing.assert_array_equal(identities(tracks, 8, nearest), who + 1)
    np.testing.assert_array_equal(identities(tracks, 1, nearest), tracks.ids)
    other_classes = tracks.replace(classes=tracks.ids)
    np.testing.assert_array_equal(identities(other_classes, 8, nearest), tracks.ids)


@pytest.mark.parametrize("identities", [live, offline])
def test_where_nothing_turns_back_whoever_enters_is_new(identities):
    jitter = np.random.default_rng(0).normal(0, 1, (2, len(TIME)))
    tracks, _ = filmed(500 + 100 * TIME + 300j, 1600 - 100 * TIME + 300j, 300 + jitter[0] + 1j * (100 + jitter[1]))
    np.testing.assert_array_equal(identities(tracks, 8, nearest), tracks.ids)


@pytest.mark.parametrize("identities", [live, offline])
@pytest.mark.parametrize("seed", range(3))
def test_no_judge_can_put_an_identity_in_two_places(identities, seed):
    rng = np.random.default_rng(seed)
    paths = (900 + 200 * np.sin(TIME * rng.uniform(0.5, 2) + rng.uniform(0, 7)) + 30j * (k + 5) for k in range(8))
    tracks, _ = filmed(*paths)
    found = identities(tracks, 8, lambda pairs: rng.normal(1, 1, len(pairs.rows)))
    assert len(set(zip(tracks.frames, found, strict=True))) == len(tracks)
    assert set(found) == set(range(1, int(found.max()) + 1)) and found.max() < tracks.ids.max()


def test_offline_a_track_that_goes_on_later_lends_nobody_its_identity():
    tracks, who = filmed(*players())
    visits = np.unique(tracks.ids[who == 0])
    tracks = tracks.replace(ids=np.where(tracks.ids == visits[2], visits[0], tracks.ids))
    found = offline(tracks, 8, nearest)
    assert found[tracks.ids == visits[1]][0] != found[tracks.ids == visits[0]][0]


def test_every_border_looks_alike_to_the_network():
    def inputs(tracks, video):
        seen = []
        returns.rejoin(tracks, video, 8, lambda pairs: seen.append(pairs) or nearest(pairs))
        names = [name for name in RETURNS if name != "upright"]
        return np.hstack([np.append([*RETURNS.compute(names, each).values()], each.velocities()) for each in seen])

    tracks, _ = filmed(*(path + 9j * np.sin(TIME / 2) for path in players()))
    x1, y1, x2, y2 = tracks.boxes.T
    at_the_top = tracks.replace(boxes=np.column_stack([y1, 1000 - x2, y2, 1000 - x1]))
    np.testing.assert_allclose(inputs(at_the_top, Video(600, 1000, 10, 200)), inputs(tracks, VIDEO), atol=1e-4)
