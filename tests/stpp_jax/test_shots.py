"""What the default weights make of pictures: cuts, and a track's own looks."""

import cv2
import numpy as np
import pytest

import stpp_jax
from stpp_jax import Tracker

SIZE, FPS = (480, 270), 10


def texture(seed, width, height, grain=10):
    coarse = np.random.default_rng(seed).integers(256, size=(height // grain, width // grain, 3), dtype=np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def scene(scenery, things):
    """A picture with 60 × 30 things, which are given as {seed: (x, y)}, and their rows."""
    picture = scenery.copy()
    for seed, (x, y) in things.items():
        picture[y : y + 30, x : x + 60] = texture(seed, 60, 30) // 2 + np.uint8(120 * (seed >> np.arange(3) & 1))
    return picture, [[x, y, x + 60, y + 30, 0.95] for x, y in things.values()]


def live(pictures, detections, **options):
    tracker = Tracker(SIZE, FPS, **options)
    return [np.vstack([tracker.update(*each), tracker.coasting()]) for each in zip(detections, pictures, strict=True)]


def offline(pictures, detections, **options):
    return stpp_jax.track(detections, SIZE, FPS, frames=pictures, **options)


def identities(frames):
    return set(np.concatenate(frames)[:, 4])


@pytest.mark.parametrize("track", [live, offline])
@pytest.mark.parametrize("every", [1, 3])
def test_nothing_crosses_a_cut(track, every):
    """The thing is in the same place after the first cut. Then come a shot of one frame, and an empty one."""
    shots = [1] * 21 + [2] * 22 + [3] + [4] * 16
    filmed = [scene(texture(shot, *SIZE), {9: (100 + t, 100)} if shot < 3 else {}) for t, shot in enumerate(shots)]
    pictures, detections = [picture for picture, _ in filmed], [r * (t % every == 0) for t, (_, r) in enumerate(filmed)]
    tracks = track(pictures, detections)
    assert (identities(tracks[:21]), identities(tracks[21:43]), identities(tracks[43:])) == ({1}, {2}, set())
    assert identities(track(pictures, detections, camera=False)) == {1}


@pytest.mark.parametrize(
    "upset", [lambda p: 0 * p + 255, lambda p: p // 4, lambda p: np.roll(p, 90, axis=1)], ids=["flash", "dusk", "whip"]
)
def test_a_change_of_light_or_a_whip_pan_is_no_cut(upset):
    picture, rows = scene(texture(1, *SIZE), {9: (100, 100)})
    tracks = live([picture] * 8 + [upset(picture)] + [picture] * 4, [rows] * 8 + [[]] + [rows] * 4)
    assert identities(tracks) == {1}


def test_a_track_follows_its_own_crop_where_the_detector_fails():
    xs = [50 + 6 * min(t, 15) for t in range(25)]  # it stops just as it is missed
    pictures, detections = zip(*(scene(texture(1, *SIZE), {9: (x, 100)}) for x in xs), strict=True)
    detections = [rows * (t < 15) for t, rows in enumerate(detections)]

    def error(**options):
        tracks = live(pictures, detections, coast_chance=0, **options)
        return abs(tracks[21][0, 0] - xs[21])

    assert error() < 12 < 24 < error(templates=False)


@pytest.mark.parametrize(("comer", "appearance", "identity"), [(1, True, 1), (1, False, 4), (6, True, 4)])
def test_a_thing_that_comes_back_elsewhere_is_known_by_its_looks(comer, appearance, identity):
    def things(t):
        return ({1: (150, 100)} if t < 30 else {comer: (150, 140)} if t >= 50 else {}) | {2: (350, 200), 4: (20, 200)}

    pictures, detections = zip(*(scene(texture(0, *SIZE), things(t)) for t in range(60)), strict=True)
    assert live(pictures, detections, appearance=appearance)[-1][0, 4] == identity


def test_wide_things_that_change_places_unseen_keep_their_identities():
    def things(t):
        left, right = (1, 4) if t < 30 else (4, 1)
        return {} if 30 <= t < 50 else dict(sorted({left: (150, 100), right: (150, 133), 2: (350, 200)}.items()))

    pictures, detections = zip(*(scene(texture(0, *SIZE), things(t)) for t in range(70)), strict=True)

    def first_ones_identities(**options):
        tracks = offline(pictures, detections, **options)
        return len({rows[rows[:, 7] == 0, 4].item() for rows in (tracks[29], tracks[-1])})

    assert (first_ones_identities(), first_ones_identities(appearance=False)) == (1, 2)


def test_crops_are_not_followed_between_the_runs_of_a_detector():
    pictures, detections = zip(*(scene(texture(1, *SIZE), {9: (50 + 3 * t, 100)}) for t in range(40)), strict=True)
    detections = [rows * (t % 3 == 0) for t, rows in enumerate(detections)]
    following, blind = (np.concatenate(live(pictures, detections, templates=each)) for each in (True, False))
    np.testing.assert_array_equal(following, blind)
