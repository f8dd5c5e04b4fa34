from collections import Counter

import numpy as np
import pytest

from tracking.metrics.benchmark import figures, tally
from tracking.metrics.lanes import lanes
from tracking.metrics.mistakes import Matched, Mistake, list_mistakes
from tracking.metrics.suspects import list_suspects
from tracking.table import BoxTable, Video

NONE = BoxTable.of([], [])


def boxes(*runs):
    """Each run is an identity, its first frame, the frame after its last, and its place along a line."""
    rows = np.array([(frame, identity, x) for identity, start, stop, x in runs for frame in range(start, stop)])
    corners = np.outer(rows[:, 2], [1, 0, 1, 0]) + np.array([0, 0, 20, 40])
    return BoxTable.of(rows[:, 0], corners, ids=rows[:, 1], classes=1)


def mistakes(tracks, truth, detections=NONE, rival=None):
    return list_mistakes(Matched.of(tracks, truth), detections, rival and Matched.of(rival, truth))


def test_each_miss_and_false_box_gets_its_cause():
    truth = boxes((1, 0, 20, 0), (2, 0, 3, 100), (3, 0, 3, 105))
    truth = truth.replace(boxes=truth.boxes + 9 * (truth.ids == 3)[:, None] * [0, 1, 0, 1])  # nearer than object 2
    tracks = boxes((7, 0, 5, 0), (7, 5, 7, 10), (8, 0, 1, 2), (9, 0, 4, 300))
    tracks = BoxTable.concatenate([tracks, truth[truth.ids == 3]])
    detections = boxes((-1, 7, 12, 0), (-1, 0, 3, 300))
    lost = {"not detected": 8, "detected, but not tracked": 5, "badly placed box": 2}
    assert mistakes(tracks, truth, detections) == [
        Mistake("miss", 5, 19, 15, [1], [], lost),
        Mistake("false", 0, 3, 4, [], [9], {"false detection": 3, "box without a detection": 1}),
        Mistake("miss", 0, 2, 3, [2], [], {"hidden, and not detected": 3}),
        Mistake("false", 5, 6, 2, [], [7], {"badly placed box": 2}),
        Mistake("false", 0, 0, 1, [], [8], {"second box on an object": 1}),
    ]


def test_changes_of_identity_cost_their_shorter_side():
    truth = boxes((1, 0, 10, 0), (1, 12, 40, 0), (2, 40, 46, 100), (3, 0, 3, 200))
    tracks = boxes((7, 0, 10, 0), (8, 12, 30, 0), (9, 30, 32, 0), (8, 32, 40, 0), (8, 40, 46, 100), (9, 0, 3, 200))
    rival = boxes((1, 0, 31, 0), (4, 31, 40, 0), (2, 40, 46, 100))
    assert mistakes(tracks, truth, rival=rival) == [
        Mistake("switch", 9, 12, 10, [1], [7, 8], {"new track after a gap": 1}, avoided=True),
        Mistake("transfer", 39, 40, 6, [1, 2], [8], {"track went on with another object": 1}, avoided=True),
        Mistake("switch", 29, 30, 2, [1], [8, 9], {"another object's track": 1}, avoided=True),
        Mistake("switch", 31, 32, 2, [1], [9, 8], {"back to an earlier track": 1}, avoided=True),
    ]
    assert not any(each.avoided for each in mistakes(tracks, truth, rival=tracks))


@pytest.mark.parametrize("seed", range(10))
def test_the_list_and_the_lanes_add_up_to_the_scores(seed):
    rng = np.random.default_rng(seed)
    tracks, truth = (boxes(*((k, 0, 40, 8 * k) for k in range(5))) for _ in range(2))
    tracks = tracks.replace(boxes=tracks.boxes + rng.normal(0, 6, (len(tracks), 1)))
    tracks, truth = tracks[rng.random(200) < seed / 9], truth[rng.random(200) < 0.9 * (seed != 1)]
    totals, scores = Counter(), figures([tally(tracks, truth)])
    for each in mistakes(tracks, truth):
        totals[each.kind] += sum(each.causes.values())
    assert [totals[kind] for kind in ("miss", "false", "switch")] == [scores[name] for name in ("FN", "FP", "IDSW")]
    spans = [span for lane in lanes(truth, Matched.of(tracks, truth).tracks_of_truth).values() for span in lane]
    assert sum(stop - start for start, stop, track in spans if track < 0) == scores["FN"]


def test_suspects_without_ground_truth():
    """Track 5 ends further from track 2 than track 1 does, and track 6 leaves the picture where track 7 comes in."""
    tracks = boxes((1, 0, 30, 50), (2, 35, 55, 60), (3, 35, 60, 500), (3, 70, 90, 500), (4, 200, 202, 50))
    tracks = BoxTable.concatenate([tracks, boxes((5, 0, 30, 80), (6, 0, 30, 990), (7, 35, 55, 990))])
    tracks, video = tracks.replace(boxes=tracks.boxes + 5), Video(1000, 100, 10, 300)
    found = [(each.kind, each.first, each.last, each.tracks) for each in list_suspects(tracks, video)]
    assert found == [("break", 29, 35, [1, 2]), ("gap", 59, 70, [3]), ("brief", 200, 201, [4])]
    assert list_suspects(NONE, video) == []
