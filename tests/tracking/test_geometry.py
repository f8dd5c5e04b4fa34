import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from tracking.association.assignment import assign
from tracking.geometry.boxes import apply_offsets, offsets_between, paired_iou, to_corners, to_points, usable
from tracking.geometry.neighbours import overlapping, overlapping_by_frame
from tracking.geometry.surroundings import surroundings
from tracking.geometry.swarms import without_swarms
from tracking.table import BoxTable


def random_boxes(rng, count):
    corner = rng.uniform(-100, 500, (count, 2))
    return np.hstack([corner, corner + rng.lognormal(3, 1, (count, 2))])


def overlap_matrix(a, b):
    return (np.minimum(a[:, None, 2:], b[:, 2:]) > np.maximum(a[:, None, :2], b[:, :2])).all(axis=-1)


def test_iou_worked_out_on_paper():
    a = np.array([[0, 0, 2, 2]] * 3, float)
    b = np.array([[1, 1, 3, 3], [2, 0, 4, 2], [0, 0, 2, 2]], float)
    assert paired_iou(a, b) == pytest.approx([1 / 7, 0, 1])


def test_offsets_and_points_can_be_undone():
    a, b = (random_boxes(np.random.default_rng(seed), 20) for seed in (0, 1))
    assert to_corners(to_points(a)) == pytest.approx(a)
    assert apply_offsets(a, offsets_between(to_points(a), to_points(b))) == pytest.approx(b)


def test_unusable_boxes():
    boxes = [[0, 0, 1, 1], [0, 0, 0, 1], [2, 2, 1, 3], [np.nan, 0, 1, 1], [0, 0, np.inf, 1], [-1e30, 0, 1, 1]]
    assert usable(np.array(boxes)).tolist() == [True] + [False] * 5


@pytest.mark.parametrize("sizes", [(0, 0), (0, 5), (5, 0), (1, 1), (30, 40), (400, 700)])
def test_neighbours_are_those_of_brute_force(sizes):
    rng = np.random.default_rng(0)
    a, b = (random_boxes(rng, size) for size in sizes)
    assert sorted(overlapping(a, b).tolist()) == np.argwhere(overlap_matrix(a, b)).tolist()
    frames_a, frames_b = (np.sort(rng.integers(0, 9, size)) for size in sizes)
    expected = np.argwhere(overlap_matrix(a, b) & (frames_a[:, None] == frames_b))
    assert sorted(overlapping_by_frame(a, frames_a, b, frames_b).tolist()) == expected.tolist()


def test_assignment_gains_as_much_as_scipy():
    rng = np.random.default_rng(0)
    for trial in range(500):
        shape = rng.integers(0, 12, 2)
        gains = rng.normal(0.3, 1, shape).round(trial % 3 * 3) * (rng.random(shape) < 0.6)  # with ties, and without
        pairs = np.ascontiguousarray(np.argwhere(gains != 0))
        chosen = assign(pairs, gains[gains != 0], *shape)
        rows, columns = pairs[chosen[chosen >= 0]].T
        assert len(set(columns)) == len(columns)
        best = gains.clip(min=0)[linear_sum_assignment(gains.clip(min=0), maximize=True)]
        assert gains[rows, columns].sum() == pytest.approx(best.sum())


def test_only_a_box_in_front_hides():
    table = BoxTable.of([0, 0], [[0, 0, 10, 20], [5, 0, 15, 30]], ids=[1, 2])
    found = surroundings(table.frames, table.boxes, table.ids, table)
    assert found.hidden == pytest.approx([0.5, 0])
    assert found.covered == pytest.approx([0.5, 1 / 3])
    assert found.overlap == pytest.approx([0.25, 0.25])


def test_swarms_and_twins_leave_their_best_box():
    def row(frame, left, score, label=0):
        return frame, [left, 0, left + 100, 100], score, label

    swarm = [row(0, 0, 0.7), row(0, 10, 0.9), row(0, 20, 0.8), row(0, 11, 0.5, label=1)]
    neighbours, twins, labels = ([row(k, 0, 0.9), row(k, x, s)] for k, x, s in [(1, 12, 0.8), (2, 3, 0.8), (3, 3, 0.9)])
    frames, boxes, scores, classes = zip(*swarm, *neighbours, *twins, *labels, strict=True)
    assert without_swarms(BoxTable.of(frames, boxes, scores, classes=classes)).sources.tolist() == [1, 3, 4, 5, 6, 8, 9]
