import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.signal import correlate

from stpp_jax.point_process import grid
from stpp_jax.point_process.convlstm import convlstm_step, convolve
from stpp_jax.point_process.likelihood import (
    ACTIVATIONS,
    event_probability,
    log_likelihood,
    map_loss,
    paper_log_likelihood,
)
from stpp_jax.point_process.network import Frame, PointProcess, TeacherForcing, first_state, scan_frames
from stpp_jax.settings.process import ProcessSettings
from stpp_jax.training.labels import Labels
from stpp_jax.training.process_task import View, event_maps_within_boxes

SMALL = {"streams": "sync_async", "grid_height": 4, "grid_width": 6, "channels": 4}
UNMARKED = {"marks": "none", "rating": "ratio", "event_maps": 1}
VARIANTS = [
    {},
    {"streams": "sync"},
    {"streams": "independent"},
    {"decay": "exponential", "activation": "elu"},
    UNMARKED | {"merge_layers": 1, "loss": "paper_likelihood", "sample_events": True},
]


def random_frames(rng, length=6, boxes=3):
    corner = rng.uniform(0, 0.6, (length, 1, boxes, 2))
    columns = (
        np.concatenate([corner, corner + 0.3], -1),
        rng.normal(size=(length, 1, boxes, 5)),
        rng.normal(size=(length, 1, boxes, 6)),
    )
    return Frame(*(column.astype(np.float32) for column in (*columns, np.full((length, 1), 0.1))))


def random_process(**options):
    """A process whose every weight is random, with its first state and six frames."""
    rng, settings = np.random.default_rng(0), ProcessSettings(**SMALL | options)
    process, state, frames = PointProcess(settings), first_state(settings, 1), random_frames(rng)
    shapes = jax.eval_shape(process.init, jax.random.key(0), state, jax.tree.map(lambda x: x[0], frames))
    return process, jax.tree.map(lambda x: rng.normal(0, 0.4, x.shape).astype(np.float32), shapes), state, frames


def test_the_cell_is_the_plain_numpy_one():
    rng = np.random.default_rng(0)
    kernel, bias, inputs, hidden, cell = (
        rng.normal(size=shape) for shape in [(3, 3, 5, 8), 8, (4, 6, 3), (4, 6, 2), (4, 6, 2)]
    )
    stacked = np.pad(np.concatenate([inputs, hidden], -1), [(1, 1), (1, 1), (0, 0)])
    gates = np.concatenate([correlate(stacked, kernel[..., k], "valid") for k in range(8)], -1) + bias
    write, forget, show = np.split(1 / (1 + np.exp(-gates[..., :6])), 3, -1)
    new_cell = forget * cell + write * np.tanh(gates[..., 6:])
    found = convlstm_step(jnp.array(kernel), bias, {"hidden": hidden[None], "cell": cell[None]}, inputs[None])
    assert np.asarray(found["cell"][0]) == pytest.approx(new_cell, abs=1e-4)
    assert np.asarray(found["hidden"][0]) == pytest.approx(show * np.tanh(new_cell), abs=1e-4)


def test_the_convolutions_gradient_is_xlas_own():
    maps, kernel = (jax.random.normal(jax.random.key(0), shape) for shape in [(2, 4, 5, 3), (3, 3, 3, 2)])

    def plain(x, k):
        return jax.lax.conv_general_dilated(x, k, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))

    ours, theirs = (jax.grad(lambda x, k, f=f: jnp.sin(f(x, k)).sum(), (0, 1))(maps, kernel) for f in (convolve, plain))
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4)


def test_the_likelihoods_are_the_papers_sums():
    rng = np.random.default_rng(0)
    intensity, events = rng.uniform(0.1, 2, (5, 4, 6)), rng.random((5, 4, 6)) < 0.3
    logs = np.log(intensity[events]).sum()
    assert float(log_likelihood(intensity, 1.0 * events).sum()) == pytest.approx(logs - intensity.sum(), rel=1e-4)
    assert float(paper_log_likelihood(intensity, 1.0 * events).sum()) == pytest.approx(
        logs - intensity[~events].sum(), rel=1e-4
    )


@pytest.mark.parametrize("loss", ["likelihood", "paper_likelihood", "cross_entropy", "squared_error"])
def test_the_best_intensity_of_each_loss_converts_to_the_true_rate(loss):
    settings, intensities = ProcessSettings(loss=loss), jnp.linspace(0.01, 3, 3000)
    best = intensities[map_loss(intensities, jnp.array(0.6), settings).argmin()]
    assert float(event_probability(best, settings)) == pytest.approx(0.6, abs=0.005)


def test_every_activation_is_positive():
    assert all((activation(jnp.array([-10.0, 0, 10])) > 0).all() for activation in ACTIVATIONS.values())


def test_coverage_is_exact_for_a_box_smaller_than_a_cell():
    coverage = grid.cover(jnp.array([[[0.375, 0.0, 0.75, 0.25], [0, 0, 0, 0]]]), 2, 2)
    assert grid.paint(coverage, jnp.ones((1, 2, 1)))[0, ..., 0].tolist() == [[0.125, 0.25], [0, 0]]
    assert grid.pool(coverage, jnp.array([[[[3.0], [6]], [[9], [9]]]]))[0, :, 0].tolist() == [5, 0]


@pytest.mark.parametrize("options", VARIANTS)
def test_scanning_equals_stepping(options):
    process, params, state, frames = random_process(**options)
    scanned, step = scan_frames(process, params, state, frames)[1], jax.jit(process.apply)
    for t in range(6):
        state, stepped = step(params, state, jax.tree.map(lambda x, t=t: x[t], frames))
        np.testing.assert_allclose(stepped.intensity, scanned.intensity[t], atol=1e-5)
        np.testing.assert_allclose(stepped.rating, scanned.rating[t], atol=1e-3)


def changed_frames(a, b):
    return np.flatnonzero(abs(a.intensity - b.intensity).max(axis=(1, 2, 3, 4)) > 0).tolist()


def test_a_frames_events_reach_only_later_intensities():
    process, params, state, frames = random_process()
    calm = TeacherForcing(np.zeros((6, 1, 3, 2), np.float32), np.ones((6, 1), bool))
    stormy = calm._replace(events=calm.events + (np.arange(6) == 2)[:, None, None, None])
    assert changed_frames(*(scan_frames(process, params, state, frames, forcing)[1] for forcing in (calm, stormy))) == [
        3,
        4,
        5,
    ]


@pytest.mark.parametrize(("streams", "reached"), [("sync_async", [3, 4, 5]), ("sync", [3, 4, 5]), ("independent", [3])])
def test_a_frames_boxes_reach_no_earlier_intensity(streams, reached):
    process, params, state, frames = random_process(streams=streams)
    moved = frames._replace(boxes=frames.boxes + np.float32(0.1) * (np.arange(6) == 3)[:, None, None, None])
    assert changed_frames(*(scan_frames(process, params, state, clip)[1] for clip in (frames, moved))) == reached


def test_the_event_stream_waits_for_an_event():
    process, params, state, frames = random_process()
    frames.prior[..., :2] = -50
    frames.prior[[0, 4], 0, 0, 0] = 50
    step, silences, memories = jax.jit(process.apply), [], []
    for t in range(6):
        state = step(params, state, jax.tree.map(lambda x, t=t: x[t], frames))[0]
        silences.append(float(state["silence"][0]))
        memories.append(float(state["events"]["hidden"].sum()))
    assert silences == pytest.approx([0, 0.1, 0.2, 0.3, 0, 0.1])
    assert (np.diff(memories) != 0).tolist() == [False, False, False, True, False]


def test_a_batch_gives_each_clip_its_own_result():
    process, params, state, frames = random_process()
    frames.prior[1:4, ..., :2] = -50
    clips = frames, random_frames(np.random.default_rng(1))
    batch = jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *clips)
    together = scan_frames(process, params, first_state(process.settings, 2), batch)[1].intensity
    apart = [scan_frames(process, params, state, clip)[1].intensity for clip in clips]
    np.testing.assert_allclose(together, np.concatenate(apart, axis=1), atol=1e-5)


def test_padding_changes_nothing():
    process, params, state, frames = random_process()
    padded = Frame(*(np.pad(column, [(0, 0), (0, 0), (0, 5), (0, 0)]) for column in frames[:3]), frames.dt)
    plain, wide = (scan_frames(process, params, state, clip)[1].rating for clip in (frames, padded))
    np.testing.assert_allclose(wide[:, :, :3], plain, atol=1e-5)


def test_samples_follow_their_seed():
    def ratings(seed):
        return scan_frames(*random_process(**VARIANTS[-1], sampling_seed=seed))[1].rating

    assert (ratings(0) == ratings(0)).all()
    assert (ratings(0) != ratings(1)).any()


def test_the_map_that_the_loss_aims_at_rates_a_box_smaller_than_a_cell_as_wholly_noisy():
    settings = ProcessSettings(**SMALL | UNMARKED)
    coverage = grid.cover(jnp.array([[[0.1, 0.1, 0.12, 0.15], [0.55, 0.55, 0.9, 0.9], [0, 0, 0, 0]]]), 4, 6)
    labels = Labels(np.float32([[[1, 0], [0, 0], [0, 0]]]), np.float32([[1, 1, 0]]), None, None)
    events, weight = event_maps_within_boxes(coverage, coverage.area, labels, settings)
    ratings = PointProcess(settings).apply({}, coverage, events, None, method="rate_by_ratio")
    assert jax.nn.sigmoid(ratings[0, :2, 0]).tolist() == pytest.approx([1, 0], abs=1e-4)
    assert np.count_nonzero(weight) == 1 + 2 * 3  # the cells that the two boxes touch


def test_a_view_shows_the_pictures_features_under_their_own_box():
    view, features = View(np.array([0.5, 0.25]), 0.5), np.zeros((8, 16, 1))
    features[3:5, 10:14] = 1
    (cells,) = view.cells([features], 0.5)
    coverage = grid.cover(view.boxes(np.array([[10 / 16, 3 / 8, 14 / 16, 5 / 8]]))[None], 4, 8)
    assert cells.any() and (cells == grid.mask(coverage, np.ones((1, 1, 1)))[0]).all()


def test_a_silence_counts_for_no_longer_than_the_settings_say():
    process, params, state, frames = random_process(longest_silence=0.25)
    frames.prior[..., :2] = -50
    assert scan_frames(process, params, state, frames)[0]["silence"].tolist() == [0.25]
