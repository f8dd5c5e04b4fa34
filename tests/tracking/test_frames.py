import av
import cv2
import numpy as np
import pytest

from stpp_jax.vision.crops import all_or_none, take_turns, upright_crops
from tracking.association.redetection import redetect
from tracking.association.sequence import Cues, associate
from tracking.association.state import new_state, tracks_of
from tracking.cadence import Cadence
from tracking.errors import InputError
from tracking.geometry.camera import in_view, steadied, with_camera_path
from tracking.geometry.flow import find_warp
from tracking.io.footage import Frames, describe_footage
from tracking.io.videos import write_video
from tracking.settings import AssociationSettings
from tracking.table import BoxTable, Video

VIDEO = Video(64, 48, 10, 4)
BOX = np.array([100.0, 100, 150, 230])


@pytest.fixture
def images(tmp_path):
    for number in range(1, 5):
        cv2.imwrite(
            str(tmp_path / f"{number:06d}.jpg"),
            np.random.default_rng(number).integers(99, size=(48, 64, 3), dtype="u1") + 40 * number,
        )
    return tmp_path


def test_images_are_read_by_their_numbers(images):
    (images / "000001.jpg").rename(images / "frame1.JPG")
    (images / "._000002.jpg").write_text("a Mac's note")
    assert [picture.mean() for picture in Frames(images, VIDEO).read([0, 2])] == pytest.approx([89, 169], abs=2)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), r"000003\.jpg is missing"),
        (lambda path: path.with_name("000004.jpg").unlink(), r"000004\.jpg is missing"),
        (lambda path: path.write_bytes(b""), r"000003\.jpg is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:1500]), r"000003\.jpg is damaged"),
        (lambda path: cv2.imwrite(str(path), np.zeros((9, 8), "u1")), r"000003\.jpg is 8×9 pixels, but .* 64×48"),
        (lambda path: path.with_name("000005.jpg").touch(), "has 5 images, but .* 4 frames"),
    ],
)
def test_a_bad_frame_is_named(images, damage, cause):
    damage(images / "000003.jpg")
    with pytest.raises(InputError, match=cause):
        list(Frames(images, VIDEO).read())


def test_a_bad_video_is_named(tmp_path):
    write_video(path := tmp_path / "a.mp4", [np.zeros((48, 64, 3), "u1")] * 3, (64, 48), 10)
    with pytest.raises(InputError, match=r"a\.mp4 has 3 frames, but .* 4"):
        list(Frames(path, VIDEO).read())
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=r"a\.mp4 is damaged"):
        list(Frames(path, VIDEO).read())


@pytest.mark.parametrize(("angle", "skipped"), [(0, 0), (90, 0), (-90, 0), (180, 3)])
def test_a_video_is_read_as_opencv_shows_it(tmp_path, angle, skipped):
    """Phones note a rotation, and a trim that does not encode again keeps packets that are not shown."""
    pictures = [np.full((48, 64, 3), 20 * k, "u1") for k in range(8)]
    for picture in pictures:
        picture[:16, :16] = (255, 0, 0)
    write_video(tmp_path / "whole.mp4", pictures, (64, 48), 10)
    with av.open(tmp_path / "whole.mp4") as given, av.open(path := tmp_path / "a.mp4", "w") as made:
        stream = made.add_stream_from_template(given.streams.video[0])
        stream.set_display_rotation(angle)
        for packet in (packet for packet in given.demux() if packet.size):
            shift = round(skipped / 10 / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
            made.mux(packet)
    capture = cv2.VideoCapture(str(path))
    shown = np.array([capture.read()[1] for _ in range(8 - skipped)], int)
    video = describe_footage(path)
    assert (video.length, video.height, video.fps) == (8 - skipped, 64 if angle % 180 else 48, 10)
    assert abs(np.array(list(Frames(path, video).read())) - shown).mean() < 2


@pytest.mark.parametrize("scale", [0.5, 1, 4])
def test_a_crop_has_its_box_in_the_middle(scale):
    picture, box = np.zeros((600, 300, 3), np.uint8), (scale * np.array([20, 20, 40, 84])).astype(int)
    picture[box[1] : box[3], box[0] : box[2]] = 255
    share = upright_crops(picture, 1.0 * box[None], 80)[0, ..., 0] / 255
    assert share.mean() == pytest.approx(1 / (1.6 * 1.25), abs=0.01)
    np.testing.assert_allclose(share, share[::-1, ::-1], atol=0.05)


@pytest.mark.parametrize("move", [(1, 0), (1, 9 - 4j), (1.02 + 0.01j, -6 + 3j)])
def test_the_cameras_move_is_found_behind_a_large_object(move):
    rng, (a, b), state = np.random.default_rng(0), map(complex, move), {}
    scene = cv2.resize(rng.integers(256, size=(54, 96, 3), dtype="u1"), (960, 540), interpolation=cv2.INTER_CUBIC)
    later = cv2.warpAffine(scene, np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]]), (960, 540))
    later[:, 220:820] = scene[:, 200:800]
    find_warp(state, scene, np.array([[180.0, 0, 840, 540]]))
    found, cut = find_warp(state, later, np.empty((0, 4)))
    assert not cut
    assert found @ [480 + 270j, 1] == pytest.approx(a * (480 + 270j) + b, abs=0.5)
    assert found[0] == pytest.approx(a, abs=0.002)


def test_moves_compose_reverse_and_steady_a_still_object():
    rng = np.random.default_rng(0)
    moves = np.column_stack([np.ones(12), rng.normal(0, 9, (12, 2)) @ [1, 1j]])
    moves[3, 0], moves[6, 0], moves[0] = 1.05, 1 / 1.05, (1, 0)
    video, places = Video(640, 480, 30, 12, moves), [300 + 200j]
    for move in moves[1:]:
        places.append(move @ [places[-1], 1])
    assert video.part(1, 12, 3).warps[2] @ [places[4], 1] == pytest.approx(places[7])
    assert video.reversed().warps[5] @ [places[7], 1] == pytest.approx(places[6])

    centres = np.column_stack([np.real(places), np.imag(places)])
    table = BoxTable.of(range(12), np.hstack([centres - 20, centres + 20]), ids=0)
    path = with_camera_path(video, table.replace(serials=table.ids)).camera_path
    points = steadied(table, path)
    assert np.ptp(points[:, :2], axis=0).max() < 0.5
    np.testing.assert_allclose(in_view(points, table.frames, path)[:, :2], centres)


def test_a_crowd_takes_turns_within_the_budget():
    state, frame = {}, BoxTable.of([0] * 9, BOX + np.outer(np.arange(9), [60, 0, 60, 0])).replace(levels=np.ones(9))
    turns = np.array([take_turns(state, frame, looks_per_second=90, dt=1 / 30) for _ in range(6)])
    assert turns.sum(axis=1).tolist() == [3] * 6 and turns.sum(axis=0).tolist() == [2] * 9


def test_rivals_are_embedded_together_within_the_budget():
    state, frame = {}, BoxTable.of([0] * 10, [BOX] * 10).replace(levels=np.append(np.ones(9), 0.01))
    counts = [all_or_none(state, frame, looks_per_second=90, dt=1 / 30).sum() for _ in range(90)]
    assert set(counts) == {0, 9} and sum(counts[30:]) == 180


@pytest.mark.parametrize(("merit", "look", "found"), [(3, [1, 0], True), (-9, [1, 0], False), (3, [-1, 0], False)])
def test_a_lost_track_is_sighted_only_if_it_is_there_and_looks_the_same(merit, look, found):
    video = Video(640, 480, 30, 7)
    state = new_state(AssociationSettings(), video)
    table = BoxTable.of(range(6), [BOX] * 6).replace(levels=np.ones(6), embeddings=np.outer(np.ones(6), [1, 0]))
    associate(state, table, video, Cues())

    def verify(sought):
        return sought.replace(boxes=sought.boxes + 6, scores=np.array([merit]), embeddings=np.array([look]))

    assert len(redetect(state, video, verify)) == found
    assert (tracks_of(state)["position"][:, 0] > 125.5).tolist() == [found]


def test_a_detector_that_skips_frames():
    video, frames = Video(640, 480, 30, 40), np.array([2, 5, 7, 10, 12, 17, 20])
    table = BoxTable.of(frames, BOX + frames[:, None], ids=4)
    assert Cadence.of(table.replace(frames=np.array([2, 3, 4, 5, 12, 17, 20])), video) is None
    cadence = Cadence.of(table, video)
    slow, slowed = cadence.slowed(table, video)
    assert (slow.frames.tolist(), round(slowed.fps)) == ([0, 1, 2, 3, 4, 6, 7], 12)
    filled = cadence.filled(slow)
    assert filled.frames.tolist() == [*range(2, 13), *range(17, 21)] and set(filled.ids) == {4}
    np.testing.assert_allclose(filled.boxes, BOX + filled.frames[:, None])
    assert filled.frames[filled.sources >= 0].tolist() == frames.tolist()
