"""Runs docs/answers.md on a scene whose answers can be worked out on paper."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

PAGE = (Path(__file__).parents[2] / "docs/answers.md").read_text()


def example(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_summary_and_the_recipe_count_and_time(tmp_path, monkeypatch, stpp):
    """Two walk right and one left, at 100 pixels a second. One of them is hidden as it crosses the line."""
    walkers = [(0, 100, 4, 300), (20, 860, -4, 400), (40, 100, 4, 500)]  # the first frame, x, its step, and the feet
    rng, detections = np.random.default_rng(0), []
    for first, start, step, feet in walkers:
        for age in range(176):
            box = np.array([start + step * age - 15, feet - 80, 30, 80]) + rng.normal(0, 0.7, 4)
            if feet != 300 or not 90 <= age < 100:
                detections.append({"image_id": first + age + 1, "bbox": box.tolist(), "score": 0.9})
    monkeypatch.chdir(tmp_path)
    Path("street.json").write_text(json.dumps(detections))
    result = stpp(*example("sh").split()[1:])
    assert result.returncode == 0, result.stderr

    summary = pd.read_csv("results/street.summary.csv")
    assert summary.first_second.tolist() == pytest.approx([0, 0.8, 1.6], abs=0.2)
    assert summary.last_second.tolist() == pytest.approx([7, 7.8, 8.6], abs=0.2)
    assert summary.path_pixels.tolist() == pytest.approx([700] * 3, rel=0.04)
    assert summary.pixels_per_second.tolist() == pytest.approx([100] * 3, rel=0.02)

    exec(example("python"), names := {})
    identities, directions, seconds = zip(*names["crossings"], strict=True)
    assert (identities, directions) == ((1, 2, 3), ("in", "out", "in"))
    assert seconds == pytest.approx([4, 4.8, 5.6], abs=0.1)
    assert names["seconds_in_zone"] == pytest.approx({1: 4, 2: 4, 3: 4}, abs=0.1)
