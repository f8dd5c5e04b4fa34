import numpy as np
import pytest

from tracking.geometry.boxes import usable
from tracking.io.rules import DISTRACTOR
from tracking.limits import MAX_BOXES_PER_FRAME
from tracking.metrics.matching import counted, match, on_distractor
from tracking.simulation import clips, motion
from tracking.simulation.cameras import flat_camera, level_camera
from tracking.simulation.clips import simulate
from tracking.simulation.draws import drift, spells
from tracking.simulation.views import film
from tracking.simulation.worlds import Bodies, Role, World
from tracking.table import Video

LENGTH = 40
VIDEO = Video(1000, 500, 25.0, 200)


@pytest.fixture(scope="module")
def sample():
    return [simulate(seed, LENGTH) for seed in range(150)]


def same(a, b):
    return all(np.array_equal(x, y) for x, y in zip(vars(a).values(), vars(b).values(), strict=True))


def are_chances(scores):
    return len(scores) and scores.min() >= 0 and scores.max() <= 1 and np.ptp(scores) > 0


def test_a_seed_gives_one_clip():
    (first, first_truth), (again, again_truth) = simulate(3, LENGTH), simulate(3, LENGTH)
    assert same(first.detections, again.detections) and same(first_truth, again_truth)
    assert not same(first_truth, simulate(4, LENGTH)[1])


def test_tables_are_well_formed(sample):
    for sequence, truth in sample:
        for table in (sequence.detections, truth):
            assert usable(table.boxes).all() and np.isfinite(table.scores).all()
            assert (np.diff(table.frames) >= 0).all() and np.isin(table.frames, range(LENGTH)).all()
            assert np.bincount(table.frames, minlength=1).max() <= MAX_BOXES_PER_FRAME
            assert np.array_equal(table.sources, np.arange(len(table)))
        assert (sequence.detections.ids == -1).all()
        assert len(np.unique(truth.ids * LENGTH + truth.frames)) == len(truth)
        assert (counted(truth) | (truth.classes == DISTRACTOR)).all()


@pytest.mark.parametrize("length", [1, 2, 3])
def test_the_shortest_clips(length):
    for seed in range(25):
        assert simulate(seed, length, appearance=True)[0].video.length == length


def test_a_clip_has_frames():
    with pytest.raises(ValueError, match="at least one frame"):
        simulate(0, 0)


def test_every_world_and_kind_of_detector_turns_up(sample):
    assert {sequence.name.partition("-")[0] for sequence, _ in sample} == {world.__name__ for world in clips.WORLDS}
    filled = [(sequence.detections, truth) for sequence, truth in sample if len(sequence.detections)]
    assert 0.06 < np.mean([np.array_equal(found.boxes, truth.boxes) for found, truth in filled]) < 0.25
    assert np.mean([are_chances(found.scores) for found, _ in filled]) > 0.55
    assert any(found.scores.min() < 0 for found, _ in filled) and any(found.scores.max() > 20 for found, _ in filled)
    assert any(len(np.unique(found.classes)) > 1 for found, _ in filled)


def test_a_deserted_world_has_clutter_and_nobody(monkeypatch):
    monkeypatch.setattr(clips, "EMPTY_CHANCE", 1)
    deserted = [simulate(seed, LENGTH) for seed in range(8)]
    assert any(len(sequence.detections) for sequence, _ in deserted) and not any(len(truth) for _, truth in deserted)


def test_chances_mean_roughly_what_they_say(sample):
    # Each clip counts once, or the few with swarms of unsuppressed boxes would outweigh the rest.
    shares_right = {low: [] for low in (0.0, 0.2, 0.4, 0.6, 0.8)}
    for sequence, truth in sample:
        found = sequence.detections[~on_distractor(sequence.detections, truth)]
        if are_chances(found.scores):
            right = match(found, truth[counted(truth)]) >= 0
            for low, shares in shares_right.items():
                if (in_band := (found.scores >= low) & (found.scores < low + 0.2)).any():
                    shares.append(right[in_band].mean())
    for low, shares in shares_right.items():
        assert np.mean(shares) == pytest.approx(low + 0.1, abs=0.2)


def test_appearance_runs_from_useless_to_excellent_and_changes_nothing_else(sample):
    separations = []
    for seed, (plain, truth) in enumerate(sample[:60]):
        found = simulate(seed, LENGTH, appearance=True)[0].detections
        assert same(found.bare(), plain.detections)
        assert np.allclose(np.linalg.norm(found.embeddings, axis=1), 1, atol=1e-5)
        rows = match(found, truth)
        ids, vectors = truth.ids[rows[rows >= 0]], found.embeddings[rows >= 0]
        if len(np.unique(ids)) > 3:
            cosines, together = vectors @ vectors.T, ids[:, None] == ids
            separations.append(np.mean(cosines[together] > np.quantile(cosines[~together], 0.95)))
    assert min(separations) < 0.4 and max(separations) > 0.95


def test_skipping_can_be_switched_off(monkeypatch):
    monkeypatch.setattr(clips, "SKIPPING_CHANCE", 1.0)
    for seed in range(5):
        some, every = (simulate(seed, LENGTH, skipping=skipping)[0].detections for skipping in (True, False))
        assert set(some.frames) < set(every.frames) or not len(every)


def test_no_identity_outlives_a_cut(monkeypatch):
    def has_cut(truth):
        return any(not set(truth.ids[truth.frames < k]) & set(truth.ids[truth.frames >= k]) for k in range(1, LENGTH))

    monkeypatch.setattr(clips, "CUT_CHANCE", 1.0)
    assert all(has_cut(simulate(seed, LENGTH)[1]) for seed in range(5))
    assert not all(has_cut(simulate(seed, LENGTH, cuts=False)[1]) for seed in range(5))


def test_the_nearer_of_two_bodies_in_line_hides_the_farther():
    video = VIDEO._replace(length=1)
    camera = level_camera(np.random.default_rng(0), video, 3, 30)
    camera = camera._replace(height=1.0, pitch=0.0, focal=np.array([1000.0]), centre=np.array([500 + 250j]))
    paths = camera.place[:, None] + camera.bearing[:, None] * [10, 20]
    sizes = np.tile([1e-9, 1.0, 2.0], (1, 2, 1))
    posts = Bodies(paths, camera.bearing * np.ones((1, 2)), sizes, np.zeros((1, 2)), np.ones((1, 2), bool), Role.TARGET)
    view = film(World(camera, [posts]), np.arange(1))
    assert np.allclose(view.boxes, [[450, 150, 550, 350], [475, 200, 525, 300]])
    assert view.hidden[0] == 0 and view.hidden[1] > 0.9


def test_sidesteps_make_collisions_rarer():
    def collisions(paths):
        return (np.abs(paths[:, :, None] - paths[:, None]) < 0.5).sum() - paths.size

    rng = np.random.default_rng(0)
    paths = motion.roaming(rng, flat_camera(rng, VIDEO, 10), 25, speed=0.8, memory=1)
    assert collisions(motion.kept_apart(paths, 1.0, VIDEO.fps)) < collisions(paths) / 2


def test_noise_has_the_spread_and_the_memory_asked_for():
    rng = np.random.default_rng(0)
    noise = drift(rng, 5, 50, 4000)
    assert np.allclose(noise.std(axis=1), 1, atol=0.06)
    assert np.mean(noise[5:] * noise[:-5]) == pytest.approx(np.exp(-1), abs=0.03)
    assert spells(rng, 0.3, 5, 200, 200).mean() == pytest.approx(0.3, abs=0.03)
