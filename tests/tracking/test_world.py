import motmetrics
import numpy as np
import pytest

from tracking.association.sequence import Cues, associate
from tracking.association.state import new_state
from tracking.errors import InputError
from tracking.geometry.ground import Ground, feet
from tracking.geometry.positions import ground_positions, on_the_ground
from tracking.io.calibration import check_calibration, find_calibration, read_calibration
from tracking.metrics.benchmark import figures, ground_tally
from tracking.settings import AssociationSettings
from tracking.simulation.cameras import flat_camera, level_camera, raised_camera
from tracking.table import BoxTable, Video

# A level camera 2 m above the origin that looks along y, with a focal length of 1,000 pixels. The ground at (X, Y) is
# at the pixel (320 + 1000 X / Y, 240 + 2000 / Y).
TSAI = """<Camera><Geometry width="640" height="480" dpx="0.01" dpy="0.01"/>
<Intrinsic focal="10" kappa1="0" cx="318.5" cy="238.5" sx="1"/>
<Extrinsic tx="0" ty="2000" tz="0" rx="1.5707963267949" ry="0" rz="0"/></Camera>"""
HOMOGRAPHY = "2 0 -640\n0 0 2000\n0 1 -240\n"
LEVEL = Ground(np.array([[2.0, 0, -640], [0, 0, 2000], [0, 1, -240]]))


def read(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return read_calibration(tmp_path / name, (640, 480))


def standing(places):
    """The boxes of people of 1.7 m."""
    x, y = np.transpose(places)
    return np.column_stack([320 + 1000 * (x - 0.3) / y, 240 + 300 / y, 320 + 1000 * (x + 0.3) / y, 240 + 2000 / y])


@pytest.mark.parametrize(
    ("name", "text"), [("a.xml", TSAI), ("h.txt", HOMOGRAPHY), ("h.csv", "H\n-4;0;1280\n0;0;-4000\n0;-2;480")]
)
def test_feet_land_where_they_should_and_never_above_the_horizon(tmp_path, name, text):
    positions = read(tmp_path, name, text).positions(np.array([[420.0, 440], [270, 340], [320, 239], [9, 9]]))
    np.testing.assert_allclose(positions, [[1, 10], [-1, 20], [np.nan] * 2, [np.nan] * 2], atol=1e-6)


def test_the_lens_is_undistorted(tmp_path):
    # 2 mm from the centre, κ = 0.0625 stretches by a quarter.
    ground = read(tmp_path, "a.xml", TSAI.replace('kappa1="0"', 'kappa1="0.0625"'))
    np.testing.assert_allclose(ground.positions(np.array([[320.0, 440]])), [[0, 8]], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", TSAI[:50], "well-formed"),
        ("a.xml", TSAI.replace('focal="10"', ""), "no number called focal"),
        ("a.xml", TSAI.replace('rx="1.5707963267949"', 'rx="nan"'), "no number called rx"),
        ("a.xml", TSAI.replace('"640"', '"768"'), "is for 768×480"),
        ("a.xml", TSAI.replace('focal="10"', 'focal="0"'), "singular"),
        ("a.xml", TSAI.replace('ty="2000"', 'ty="-2000"'), "above the horizon"),
        ("h.txt", "1 2 3\n2 4 6\n0 0 1", "singular"),
        ("h.txt", "1 0 0 0\n0 1 0 0\n0 0 1 0", "three rows of three"),
        ("h.txt", "2000 0 -640000\n0 0 2000000\n0 1 -240", "600 m wide"),
    ],
)
def test_a_wrong_calibration_is_named(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=f"{name} .*{cause}"):
        check_calibration(read(tmp_path, name, text), BoxTable.of([0], standing([[0, 10]])), tmp_path / name)


def test_a_missing_calibration_is_named(tmp_path):
    with pytest.raises(InputError, match="maps has none"):
        find_calibration(tmp_path)


def test_smoothing_on_the_ground_undoes_the_noise_at_the_feet():
    rng, frames = np.random.default_rng(0), np.arange(100).repeat(2)
    places = np.tile([[-2, 25], [2, 12]], (100, 1)) + np.outer(frames / 25, [0.8, 0.6])
    tracks = BoxTable.of(frames, standing(places) + rng.normal(0, 3, (200, 4)), ids=np.tile([7, 3], 100))
    raw, smooth = LEVEL.positions(feet(tracks.boxes)), ground_positions(tracks, LEVEL, 25)
    assert np.linalg.norm(smooth - places, axis=1).mean() < np.linalg.norm(raw - places, axis=1).mean() / 2
    assert ground_positions(tracks[:0], LEVEL, 25).shape == (0, 2)
    assert on_the_ground(BoxTable.of([0, 0], [[0, 0, 9, 230], [0, 0, 9, 250]]), LEVEL).tolist() == [False, True]


@pytest.mark.parametrize("causal", [False, True])
def test_smoothing_keeps_up_with_a_car_and_passes_over_a_wild_box(causal):
    seconds = np.arange(60) / 20
    bend = np.column_stack([12 * np.sin(seconds) - 6, 32 - 12 * np.cos(seconds)])
    car = BoxTable.of(range(60), standing(bend), ids=1)
    assert np.linalg.norm(ground_positions(car, LEVEL, 20, causal) - bend, axis=1).max() < 1

    boxes = standing(np.tile([0.0, 20], (60, 1)))
    boxes[40, 3] -= 45  # the legs are hidden, which makes it 36 m away
    assert abs(ground_positions(BoxTable.of(range(60), boxes, ids=1), LEVEL, 20, causal) - [0, 20]).max() < 0.1


def test_causal_positions_do_not_depend_on_what_follows():
    boxes = standing(np.tile([0.0, 20], (30, 1))) + np.random.default_rng(0).normal(0, 3, (30, 4))
    tracks = BoxTable.of(range(30), boxes, ids=1)
    whole, start = (ground_positions(each, LEVEL, 10, causal=True) for each in (tracks, tracks[:12]))
    np.testing.assert_allclose(whole[:12], start)


def test_a_still_simulated_camera_knows_its_calibration():
    rng, video = np.random.default_rng(0), Video(640, 480, 10, 5)
    cameras = [raised_camera(rng, video, 30, 0.5, restless=0), *(flat_camera(rng, video, 20) for _ in range(4))]
    cameras.append(cameras[0]._replace(place=np.full(5, 3 - 7j), bearing=np.full(5, np.exp(2j))))
    still = [camera for camera in cameras if camera.ground]
    assert len(still) > 2 and level_camera(rng, video, 5, 30, speed=2).ground is None
    for camera in still:
        spots = camera.spots(rng, np.arange(5))
        x, y, _ = camera.project(np.arange(5), spots, np.zeros(5))
        np.testing.assert_allclose(camera.ground.positions(np.column_stack([x, y])) @ [1, 1j], spots)


@pytest.mark.parametrize(("ground", "step"), [(LEVEL, [0.5 / 1.7, 0]), (None, [50 / 170, 0])])
def test_a_history_measures_steps_in_body_heights(ground, step):
    table, meetings = BoxTable.of(range(3), standing([[x, 10] for x in (-0.2, -0.1, 0.4)])), []

    def note(meeting, tracks, pairs, gains):
        meetings.append(meeting.encounters(np.zeros((len(tracks), 2), int)))
        return np.zeros(len(pairs))

    video = Video(640, 480, 5, 3, ground=ground)
    associate(new_state(AssociationSettings(), video), table.replace(levels=table.scores), video, Cues(learned=note))
    met = meetings[-1]
    np.testing.assert_allclose(met.seconds[0], [0] * 5 + [0.2, 0.2], atol=1e-6)
    np.testing.assert_allclose(abs(met.steps[0, -1]), step, atol=0.005)


def test_matching_within_a_metre_agrees_with_motmetrics():
    rng, frames, ids = np.random.default_rng(0), np.arange(30).repeat(4), np.tile(np.arange(4), 30)
    true = 5.0 * np.column_stack([ids, ids % 2])
    found, guessed = true + rng.normal(0, 0.6, true.shape), np.where((frames > 14) & (ids == 2), 9, ids)
    truth, tracks = (BoxTable.of(frames, np.tile([0, 0, 1, 1], (120, 1)), ids=each) for each in (ids, guessed))
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for rows in truth.frame_slices(30):
        distances = np.linalg.norm(true[rows, None] - found[rows], axis=-1)
        accumulator.update(ids[rows], guessed[rows], np.where(distances <= 1, distances, np.nan))
    theirs = motmetrics.metrics.create().compute(accumulator, metrics=["mota", "idf1"]).iloc[0]
    ours = figures([ground_tally(tracks, truth, found, true)])
    assert (ours["MOTA"], ours["IDF1"]) == pytest.approx((100 * theirs.mota, 100 * theirs.idf1))
    assert ours["IDSW"] == 1 and ours["FP"] > 10
