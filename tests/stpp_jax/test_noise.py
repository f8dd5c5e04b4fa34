import numpy as np

from stpp_jax.commands.noise import noise_map, track_and_rate
from tracking.io import drawing
from tracking.table import BoxTable, Video


def test_a_swarm_is_rated_as_tracking_rates_it(scene, shipped):
    detections, video = scene[0].detections, scene[0].video
    copies = [
        detections.replace(boxes=detections.boxes + 0.1 * k, scores=detections.scores - 0.01 * k) for k in range(4)
    ]
    alone, swarming = (
        track_and_rate(shipped, each, video)[1].chances for each in (detections, BoxTable.concatenate(copies))
    )
    assert np.isnan(swarming).mean() >= 0.75
    assert abs(np.nanmean(swarming) - np.nanmean(alone)) < 0.02


def test_the_noise_map_is_the_mean_of_the_painted_boxes():
    rng, video = np.random.default_rng(0), Video(128, 72, 25, 10)
    corners = rng.integers(-20, 130, (50, 2))
    boxes, chances = np.hstack([corners, corners + rng.integers(1, 40, (50, 2))]), rng.random(50)
    painted = np.zeros((72, 128))
    for (left, top, right, bottom), chance in zip(boxes.clip(0), chances, strict=True):
        painted[top:bottom, left:right] += chance
    np.testing.assert_allclose(noise_map(boxes, chances, video), painted / 10, atol=1e-12)


def test_labels_can_be_read_at_any_edge_of_a_bright_picture():
    def ink(left, top):
        picture = np.full((200, 300, 3), 255, np.uint8)
        drawing.draw_tracks(picture, BoxTable.of([0], [[left, top, left + 40, top + 80]], ids=128))
        return (picture.max(axis=2) < 128).sum()

    assert ink(100, 100) > 20
    assert {ink(left, top) for left in (-30, 295) for top in (-70, 0, 195)} == {ink(100, 100)}
    assert ink(-50, 100) == 0
