import jax
import numpy as np
import pytest

from stpp_jax import step
from stpp_jax.point_process import outcomes, passes
from stpp_jax.settings.process import ProcessSettings
from stpp_jax.training.examples import simulated_examples
from stpp_jax.training.labels import label_detections, true_events
from tracking.features.marks import mark
from tracking.features.outcomes import OUTCOMES, PRESENCE, TRUTHS, new_maps
from tracking.metrics.precision import average_precision
from tracking.scores import calibrate, new_history
from tracking.table import BoxTable, Video

VIDEO = Video(400, 200, 10, 30)


def standing(frames, x, identity=-1):
    return BoxTable.of(frames, [[x - 10, 30, x + 10, 70]] * len(frames), 0.9, identity, classes=1)


def test_the_tally_has_each_outcome_where_it_happened():
    steady, hiding = standing(range(30), 50), standing([*range(10), *range(16, 30)], 150)
    detections = calibrate(new_history(), BoxTable.concatenate([steady, hiding, standing([5], 350)]))
    maps = new_maps(2, 4)
    mark({}, ("level",), detections, VIDEO, maps)
    tally = dict(zip(PRESENCE + OUTCOMES, np.moveaxis(maps["tally"][0], 1, 0).tolist(), strict=True))
    assert tally["boxes"] == [30, 24, 0, 1]
    assert tally["born"] == [1, 1, 0, 1]
    assert tally["died_young"] == [0, 0, 0, 1]
    assert tally["went_missing"] == tally["vanished"] == tally["came_back"] == [0, 1, 0, 0]
    assert not maps["tally"][1].any()


def test_true_events_on_paper():
    truth = standing(range(30), 150, identity=1)
    detections = BoxTable.concatenate([standing([6, 7, 8, 15, 16], 150), standing([20], 300)])
    events = true_events(detections, truth, label_detections(detections, truth, "unmatched"), VIDEO)
    frames = {name: detections.frames[column].tolist() for name, column in zip(TRUTHS, events.T, strict=True)}
    assert frames == {"noisy": [20], "entered": [6], "left": [16], "hid": [8], "emerged": [15]}


def test_numpy_takes_the_tick_that_jax_trains():
    settings, rng = ProcessSettings(grid_height=3, grid_width=5), np.random.default_rng(0)
    inputs = outcomes.new_network(settings, 0), outcomes.new_memories(settings)
    inputs += rng.poisson(2, (3, 5, len(PRESENCE + OUTCOMES))).astype(np.float32), np.float32(5)
    results = outcomes.tick(*inputs), jax.jit(outcomes.tick)(*inputs)
    for ours, theirs in zip(*map(jax.tree.leaves, results), strict=True):
        assert ours == pytest.approx(np.asarray(theirs), abs=1e-5)


def test_the_memory_follows_the_camera(shipped):
    def peak(shift):
        state = outcomes.new_state(shipped.settings.process)
        state["memories"]["sync"] = {name: maps.copy() for name, maps in state["memories"]["sync"].items()}
        state["memories"]["sync"]["cell"][9, 10] = 5
        still = outcomes.new_state(shipped.settings.process)
        for each in (state, still):
            video = VIDEO._replace(length=5, warps=np.tile([1 + 0j, shift], (5, 1)))
            list(outcomes.spans(each, BoxTable.of([], []), video))
            outcomes.observe(shipped.weights["outcomes"], each, video)
        return abs(state["log_intensity"] - still["log_intensity"]).sum(axis=(0, 2)).argmax()

    assert (peak(0), peak(10)) == (10, 14)  # five shifts of 10 pixels are four cells


def test_the_default_process_foresees_where_boxes_are_false(shipped):
    lifts = []
    for _, video, detections, truth, *_ in simulated_examples(12, seed=7):
        detections = step.admit(new_history(), detections, to_be_rated=True)
        expected = passes.rated(shipped, {}, detections, video).log_intensities[:, TRUTHS.index("noisy")]
        known = ~np.isnan(expected)
        noisy = label_detections(detections, truth, "unmatched").events[known, 0] > 0
        if noisy.any():
            lifts.append(average_precision(noisy, expected[known]) / noisy.mean())
    assert np.exp(np.log(lifts).mean()) > 1.3  # chance is 1
