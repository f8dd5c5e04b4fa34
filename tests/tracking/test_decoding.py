"""Videos whose packets are not their frames, against OpenCV's reading of them."""

import av
import cv2
import numpy as np
import pytest

from tracking.io import decoding
from tracking.io.footage import Frames, describe_footage, own_times
from tracking.io.videos import write_video
from tracking.spacing import Spacing, usual_rate
from tracking.table import BoxTable

LENGTH, FPS, KEYFRAME_EVERY = 160, 25, 20
TEXTURE = cv2.resize(np.random.default_rng(0).integers(256, size=(6, 40, 3), dtype="u1"), (320, 48))
PICTURES = [np.ascontiguousarray(TEXTURE[:, k : k + 64]) for k in range(LENGTH)]


def encode(path, codec="libx264", options=None, skipped=0, shift=0):
    """Without the first `skipped` packets, and with every time `shift` frames earlier."""
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, FPS, {"g": str(KEYFRAME_EVERY), **(options or {})})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = 64, 48, "yuv420p"
        frames = [av.VideoFrame.from_ndarray(picture, "bgr24") for picture in PICTURES]
        packets = [packet for frame in [*frames, None] for packet in stream.encode(frame)]
        for packet in packets[skipped:]:
            packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
            container.mux(packet)
    return path


def with_invisible_frames(path):
    """VP8 with packets that are decoded but not shown, as two passes leave them."""
    with av.open(encode(path.with_name("plain.webm"), "libvpx")) as given, av.open(path, "w") as made:
        stream = made.add_stream_from_template(given.streams.video[0])
        for number, packet in enumerate(packet for packet in given.demux() if packet.size):
            data = bytearray(bytes(packet))
            if number in (7, LENGTH - 7):
                data[0] &= ~decoding.VP8_SHOW_FRAME
            copy = av.Packet(bytes(data))
            copy.pts, copy.dts, copy.time_base, copy.stream = packet.pts, packet.dts, packet.time_base, stream
            copy.is_keyframe = packet.is_keyframe
            made.mux(copy)


def twice_over(path):
    path.write_bytes(2 * encode(path).read_bytes())


@pytest.mark.parametrize(
    ("name", "make", "length"),
    [
        ("cut.mp4", lambda path: encode(path, shift=13), LENGTH - 13),
        ("late.ts", lambda path: encode(path, skipped=7), LENGTH - KEYFRAME_EVERY),
        ("two_pass.webm", with_invisible_frames, LENGTH - 2),
        ("joined.ts", twice_over, 2 * LENGTH),
    ],
)
def test_frames_are_numbered_as_opencv_decodes_them(tmp_path, name, make, length):
    make(path := tmp_path / name)
    capture = cv2.VideoCapture(str(path))
    shown = np.array([capture.retrieve()[1] for _ in iter(capture.grab, False)], int)
    video = describe_footage(path)
    assert video.length == len(shown) == length
    assert abs(np.array(list(Frames(path, video).read())) - shown).mean() < 1


def test_a_steady_video_is_counted_without_decoding_it_all(tmp_path, monkeypatch):
    path, decode, decoded = encode(tmp_path / "a.mkv"), decoding.decode, []
    monkeypatch.setattr(decoding, "decode", lambda path: (decoded.append(1) or frame for frame in decode(path)))
    assert decoding.index_of(path) == decoding.index_of(path) == (LENGTH, FPS, None)
    assert len(decoded) == decoding.CHECKED_FRAMES


def test_uneven_frames_have_their_own_times_unless_a_rate_is_given(tmp_path):
    seconds = np.array([0, 1, 2, 3, 6, 7, 12, 13]) / FPS
    write_video(path := tmp_path / "a.mp4", PICTURES[:8], (64, 48), FPS, seconds)
    video = describe_footage(path)
    np.testing.assert_allclose(own_times(path, video), seconds)
    np.testing.assert_allclose(own_times(path, video.part(0, 8, 2), every=2), seconds[1::2])
    assert own_times(path, video._replace(fps=5)) is None


def test_spacing_leaves_room_for_dropped_frames():
    seconds = np.array([0, 0.1, 0.2, 0.5, 0.6])
    spacing = Spacing.of(seconds, usual_rate(seconds))
    assert spacing.places.tolist() == [0, 1, 2, 5, 6]
    ticks = BoxTable.of(range(7), np.ones((7, 4)))
    assert spacing.gathered(ticks).sources.tolist() == spacing.spread(ticks[:5]).frames.tolist() == [0, 1, 2, 5, 6]
    assert list(spacing.pictures(iter)(range(2, 7))) == [2, 2, 2, 3, 4]
