import pickle

import cv2
import jax
import numpy as np
import pytest

import stpp_jax
from stpp_jax import Tracker, offline
from stpp_jax.point_process import grid
from stpp_jax.tracker import track_online
from stpp_jax.vision import imagenet
from stpp_jax.vision.backbones import Backbone
from stpp_jax.vision.verdicts import learn, standardised
from tracking import windows
from tracking.errors import InputError
from tracking.io import drawing
from tracking.metrics.benchmark import figures, tally
from tracking.scores import calibrate, new_history
from tracking.table import BoxTable, Video

TRAINED_HEAD = {"second_look": True, "sightings": True, "cues": "appearance"}


@pytest.fixture(scope="module")
def filmed(scene, pictures_of):
    (_, video, table, *_), truth = scene
    video, table, truth = video._replace(length=50), table[table.frames < 50], truth[truth.frames < 50]
    pictures = pictures_of(video, truth)
    return video, table, truth, lambda frames: (pictures[frame] for frame in frames)


def test_resnet18_gives_what_timm_gives():
    y, x = np.mgrid[:64, :32]
    pixels, backbone = np.stack([(7 * x + 3 * y) % 256, (x * y) % 256, 4 * y], axis=-1)[None], Backbone("resnet18", 2)
    features = backbone.apply(imagenet.imagenet_weights(backbone), pixels)[0]
    # From timm 1.0: resnet18.a1_in1k with features_only, after layer2.
    np.testing.assert_allclose(
        features.mean(axis=(0, 1))[:6], [1.8128, 1.7116, 0.1867, 0.7725, 2.1857, 1.4299], atol=2e-4
    )
    np.testing.assert_allclose(
        features.mean(axis=2)[::3, ::3], [[1.9242, 1.8948], [1.5801, 1.9213], [1.7978, 2.6623]], atol=2e-4
    )


@pytest.mark.parametrize(("name", "channels", "weights"), [("resnet50", 2048, 23_481_472), ("vgg16", 512, 14_714_688)])
def test_the_other_backbones_have_their_published_sizes(name, channels, weights):
    """ResNet-50 has 23,508,032 weights before its classifier, of which folding takes the 26,560 scales."""
    shape, params = jax.eval_shape(Backbone(name, 4).init_with_output, jax.random.key(0), np.zeros((1, 224, 224, 3)))
    assert shape.shape == (1, 7, 7, channels)
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == weights


def test_a_folder_with_the_wrong_weights_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv(imagenet.FOLDER_VARIABLE, str(tmp_path))
    genuine = imagenet._from_hub(imagenet.RELEASES["resnet18"]).read_bytes()
    (tmp_path / imagenet.FILE).write_bytes(genuine[:-1] + bytes([genuine[-1] ^ 1]))
    with pytest.raises(InputError, match="damaged, or is not"):
        imagenet.imagenet_weights(Backbone("resnet18", 2))


def test_the_processs_memory_moves_with_the_camera():
    maps = np.zeros((1, 4, 8, 1), np.float32)
    maps[0, 1, 2] = 1
    carried = grid.carry(maps, grid.unit_warps(np.array([[1, 150 + 100j]]), 800, 400))[0, ..., 0]
    np.testing.assert_allclose(carried[2, 3:5], 0.5, atol=1e-6)
    assert carried.sum() == pytest.approx(1)


def test_verdicts_are_held_against_their_own_class():
    rng, classes, moments = np.random.default_rng(0), np.arange(2000) % 2, {}
    verdicts = rng.normal(size=(2000, 7)) - 5 * classes[:, None]
    verdicts[:200] = 0  # these were not looked at
    table = BoxTable.of(0 * classes, np.ones((2000, 4)), classes=classes).replace(verdicts=verdicts)
    learn(moments, table, np.ones(2000))
    assert abs(standardised(moments, verdicts, classes)[0][201::2].mean(axis=0)).max() < 0.1


@pytest.mark.parametrize("track", [offline.track_table, track_online])
@pytest.mark.parametrize("options", [{}, TRAINED_HEAD])
def test_tracking_with_frames(pedestrians, filmed, track, options):
    video, table, truth, pictures = filmed
    tracks = track(pedestrians.changed(**options), table, video, pictures)
    assert len(set(zip(tracks.frames, tracks.ids, strict=True))) == len(tracks)
    assert figures([tally(tracks, truth)])["IDF1"] > 75
    assert not np.array_equal(tracks.boxes, track(pedestrians, table, video).boxes)


def test_the_default_weights_follow_the_camera(shipped):
    """The picture jumps by more than the distance between two like objects."""
    scenery = np.random.default_rng(0).integers(256, size=(45, 100, 1), dtype=np.uint8)
    scenery = cv2.resize(scenery.repeat(3, axis=2), (1600, 720), interpolation=cv2.INTER_CUBIC)

    def identities(seeing):
        tracker = Tracker((1280, 720), checkpoint=shipped)
        for shift in [0] * 15 + [50] * 3:
            rows = [[x - shift, 300, x + 30 - shift, 380, 0.9] for x in (500, 550)]
            tracks = tracker.update(rows, scenery[:, shift : shift + 1280] if seeing else None)
        return tracks[:, 4].tolist()

    assert identities(seeing=True) == [1, 2] != identities(seeing=False)


def test_windows_see_what_one_pass_sees(pedestrians, filmed):
    video, table, _, pictures = filmed
    parts = [windows.Window(0, 0, 20, 30), windows.Window(10, 20, 50, 50)]
    table, pedestrians = calibrate(new_history(), table), pedestrians.changed(**TRAINED_HEAD)
    ((whole, _, all_keyframes),) = offline.encode_windows(
        pedestrians, table, video, pictures, [windows.Window(0, 0, 50, 50)]
    )
    _, (later, _, keyframes) = offline.encode_windows(pedestrians, table, video, pictures, parts)
    assert keyframes and later.embeddings.any()
    np.testing.assert_array_equal(later.embeddings, whole.embeddings[table.frames >= 10])
    assert [frame + 10 for frame in keyframes] == [frame for frame in all_keyframes if frame >= 10]


def test_appearance_tells_who_has_come_back():
    """Two people meet, are hidden for a second, and each goes back the way they came."""
    video, frames = Video(960, 540, 25, 125), np.arange(125).repeat(2)
    x = 480 + np.tile([-1, 1], 125) * 2.5 * abs(frames - 62)
    truth = BoxTable.of(frames, np.column_stack([x - 30, 0 * x + 300, x + 30, 0 * x + 460]), ids=np.tile([1, 2], 125))
    detections = [np.c_[truth.boxes[rows], [0.9, 0.9]] for rows in truth.frame_slices(125)]
    detections[50:75] = [None] * 25

    def left_one(**arguments):
        tracks = stpp_jax.track(detections, video[:2], 25, checkpoint="pedestrians", **arguments)
        return [rows[rows[:, 0].argmin(), 4] for rows in (tracks[0], tracks[-1])]

    assert left_one() == [1, 2]
    first, last = left_one(frames=(drawing.street(video, truth[rows]) for rows in truth.frame_slices(125)))
    assert last != 2 and first == 1


@pytest.mark.parametrize("options", [{"filter": False}, TRAINED_HEAD | {"cues": "appearance,motion,interaction"}])
def test_a_restored_tracker_sees_as_before(filmed, tmp_path, options):
    video, table, _, pictures = filmed
    rows = np.column_stack([table.boxes, table.scores])
    tracker = Tracker(video[:2], video.fps, checkpoint="pedestrians", **options)

    def play(tracker, frames):
        steps = zip(frames, pictures(frames), strict=True)
        return np.concatenate([tracker.update(rows[table.frames == frame], picture) for frame, picture in steps])

    tracker.update(rows[table.frames == 0])
    play(tracker, range(1, 20))
    tracker.save(tmp_path / "state")
    others = Tracker.load(tmp_path / "state", "pedestrians"), pickle.loads(pickle.dumps(tracker))
    expected = play(tracker, range(20, 35))
    for other in others:
        np.testing.assert_array_equal(play(other, range(20, 35)), expected)


def test_a_users_embeddings_take_the_place_of_ours(filmed, pedestrians):
    video, table, _, pictures = filmed
    frames = [np.column_stack([table.boxes, table.scores])[rows] for rows in table.frame_slices(10)]
    embeddings = [np.ones((len(frame), 3)) for frame in frames]
    tracker = Tracker(video[:2], video.fps, checkpoint=pedestrians)
    for number, picture in enumerate(pictures(range(10))):
        live = tracker.update(frames[number], picture, embeddings=embeddings[number] if number % 3 == 2 else None)
    whole = stpp_jax.track(
        frames, video[:2], video.fps, checkpoint=pedestrians, frames=pictures(range(10)), embeddings=embeddings
    )
    assert set(live[:, 7]) & set(whole[-1][:, 7])


def test_a_checkpoint_that_cannot_see_says_so_and_bad_pictures_are_named():
    picture = np.zeros((48, 64, 3), np.uint8)
    with pytest.warns(UserWarning, match="frames are ignored"):
        assert len(Tracker((64, 48), checkpoint="none").update([[1, 1, 9, 9, 1]], picture)) == 1
    with pytest.raises(InputError, match=r"\(48, 64, 3\), and not uint8 \(64, 48, 3\)"):
        Tracker((64, 48), filter=False).update(None, picture.swapaxes(0, 1))
    with pytest.raises(InputError, match="no picture for frame 3"):
        stpp_jax.track([[[1, 1, 9, 9, 1]]] * 3, (64, 48), frames=[picture] * 2)
    with pytest.raises(InputError, match="more pictures than that"):
        stpp_jax.track([[[1, 1, 9, 9, 1]]] * 3, (64, 48), frames=[picture] * 4)
    with pytest.warns(UserWarning, match="no learned cues"):
        Tracker((64, 48), filter=False, cues="motion")
    with pytest.raises(InputError, match="cue smell"):
        Tracker((64, 48), checkpoint="pedestrians", cues="smell")
