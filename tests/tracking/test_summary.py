import numpy as np
import pytest

from tracking.summary import summarise_tracks
from tracking.table import BoxTable

FPS = 25
HALF_BOX = np.array([10, 20])


def track(identity, frames, centres, classes=0):
    return BoxTable.of(frames, np.hstack([centres - HALF_BOX, centres + HALF_BOX]), ids=identity, classes=classes)


def test_a_summary_worked_out_on_paper():
    frames = np.r_[25:60, 80:126]  # four seconds, with a gap
    walker = track(9, frames, np.outer(frames, [3, 4]), classes=np.where(frames < 30, 7, 2))
    tracks = BoxTable.concatenate([walker, track(4, [50], np.zeros((1, 2)))])
    found = summarise_tracks(tracks, tracks.frames / FPS, tracks.boxes[:, :2] / 100)
    assert {name: column.round(6).tolist() for name, column in found.items()} == {
        "id": [4, 9],
        "class": [0, 2],
        "first_second": [2, 1],
        "last_second": [2, 5],
        "path_pixels": [0, 500],
        "pixels_per_second": [0, 125],
        "path_metres": [0, 5],
        "metres_per_second": [0, 1.25],
    }


def test_a_path_follows_a_curve_and_not_the_jitter():
    frames = np.arange(20 * FPS + 1)
    angles = 2 * np.pi * frames / frames[-1]
    circle = 100 * np.column_stack([np.cos(angles), np.sin(angles)])
    tracks = track(1, frames, circle + np.random.default_rng(0).normal(0, 1.5, circle.shape))
    assert summarise_tracks(tracks, frames / FPS)["path_pixels"] == pytest.approx([200 * np.pi], rel=0.03)


def test_no_tracks_give_no_rows():
    found = summarise_tracks(BoxTable.of([], []), np.empty(0), np.empty((0, 2)))
    assert {len(column) for column in found.values()} == {0}
