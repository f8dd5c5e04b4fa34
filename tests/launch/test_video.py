"""From a video or a stream alone. The made-up detectors find what is red."""

import contextlib
import http.server
import io
import signal
import threading
import time
from pathlib import Path

import av
import cv2
import numpy as np
import onnx
import onnx.parser
import pytest

from stpp_jax import Detector, InputError, track_video
from stpp_jax.checkpoints import store
from stpp_jax.commands.detect import DetectJob, detected_sources
from stpp_jax.commands.live import track_stream
from stpp_jax.commands.track import TrackJob
from stpp_jax.vision.detectors import detr, detr_network, ultralytics
from tracking.io import streams
from tracking.io.hints import Hints
from tracking.io.sources import frames_of
from tracking.io.videos import write_video

FPS = 25
ENCODERS = {"mpegts": ("libx264", "yuv420p", {"tune": "zerolatency"}), "mpjpeg": ("mjpeg", "yuvj420p", {})}
NAMES = "{0: 'person', 1: '=ball'}"
# The output is x1, y1, x2, y2 of the red pixels and a 1, times a matrix that gives it its layout.
GRAPH = """
<ir_version: 8, opset_import: ["" : 13]>
red (float{shape} images) => (float[1, rows, columns] output0) {{
    red_minus_blue = Constant<value = float[1, 3, 1, 1] {{1, 0, -1}}>()
    half = Constant<value = float {{0.5}}>()
    one = Constant<value = int64[1] {{1}}>()
    redness = Conv(images, red_minus_blue)
    is_red = Greater(redness, half)
    mask = Cast<to = 1>(is_red)
    across = ReduceMax<axes = [0, 1, 2], keepdims = 0>(mask)
    down = ReduceMax<axes = [0, 1, 3], keepdims = 0>(mask)
    left = ArgMax(across)
    top = ArgMax(down)
    last_column = ArgMax<select_last_index = 1>(across)
    last_row = ArgMax<select_last_index = 1>(down)
    right = Add(last_column, one)
    bottom = Add(last_row, one)
    whole = Concat<axis = 0>(left, top, right, bottom, one)
    box = Cast<to = 1>(whole)
    output0 = Einsum<equation = "k,kbrc->brc">(box, layout)
}}"""
X1, Y1, X2, Y2, ONE = np.eye(5)
CENTRED = [(X1 + X2) / 2, (Y1 + Y2) / 2, X2 - X1, Y2 - Y1]
CANDIDATES = [[*CENTRED, 0.2 * ONE, score * ONE] for score in (0.8, 0.9, 0.3)]  # one object, three times
FINAL = [[X1, Y1, X2, Y2, 0.9 * ONE, ONE], [0 * ONE] * 6]
FRACTIONS = [side / 160 for side in CENTRED]
TURNED = [*CENTRED[:2], CENTRED[3], CENTRED[2]]


def by_column(rows):
    return np.swapaxes(rows, 0, 1)


def export(path, layout=None, shape="[1, 3, 160, 160]", **notes):
    layout = np.array(by_column(CANDIDATES) if layout is None else layout, np.float32)
    model = onnx.parser.parse_model(GRAPH.format(shape=shape))
    model.graph.initializer.append(onnx.numpy_helper.from_array(layout.transpose(2, 0, 1)[:, None], "layout"))
    onnx.helper.set_model_props(model, {key: value for key, value in ({"names": NAMES} | notes).items() if value})
    onnx.save(model, path)
    return path


def true_box(frame):
    return np.array([20 + 2 * frame, 40, 60 + 2 * frame, 120])


def picture(frame, shape=(180, 320, 3)):
    pixels, (left, top, right, bottom) = np.full(shape, 90, np.uint8), true_box(frame)
    pixels[top:bottom, left:right] = 0, 0, 255
    return pixels


def assert_one_true_track(rows):
    """Of a result file."""
    corners = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])
    np.testing.assert_allclose(corners, [true_box(frame - 1) for frame in rows[:, 0]], atol=6)
    assert set(rows[:, 1]) == {1}


@pytest.fixture
def road(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export("red.onnx")
    write_video(path := Path("road.mp4"), map(picture, range(30)), (320, 180), FPS)
    return path


@pytest.mark.parametrize("shape", [(180, 320, 3), (321, 143, 3)], ids=["wide", "upright"])
@pytest.mark.parametrize(
    "kind",
    [
        {},
        {"shape": "[2, 3, 96, 160]"},
        {"shape": "[batch, 3, height, width]", "imgsz": "[160, 160]", "stride": "32"},
        {"layout": by_column([[*row, 5 * ONE] for row in CANDIDATES]), "task": "segment"},
        {"layout": by_column([[*TURNED, 0 * ONE, 0.9 * ONE, np.pi / 2 * ONE]]), "task": "obb"},
        {"layout": by_column(CANDIDATES * 3), "names": ""},
        {"layout": FINAL},
        {"layout": [[*row, 0.5 * ONE] for row in FINAL], "task": "pose", "args": "{'nms': True}"},
        {"layout": [[*FRACTIONS, 0.9 * ONE, ONE]], "head": "RTDETRDecoder"},
        {"layout": [[*FRACTIONS, 0.2 * ONE, 0.9 * ONE]], "description": "Ultralytics rtdetr-l model"},
        {"layout": [[*CENTRED, 0.95 * ONE, 0.2 * ONE, 0.9 / 0.95 * ONE]] * 2, "names": "['person', 'ball']"},
    ],
    ids=["raw", "oblong", "dynamic", "masks", "obb", "nameless", "final", "nms", "rtdetr", "older rtdetr", "yolov5"],
)
def test_every_layout_of_an_export_gives_the_box(tmp_path, kind, shape):
    (found,) = Detector(export(tmp_path / "red.onnx", **kind))(picture(7, shape))
    np.testing.assert_allclose(found[:4], true_box(7), atol=3)
    np.testing.assert_allclose(found[4:], [0.9, 1], atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ({"task": "classify"}, {}, "gives no boxes"),
        ({"names": "__import__('os')"}, {}, "cannot be read"),
        ({"layout": [[ONE] * 3] * 2}, {}, "no layout"),
        ({}, {"size": 320}, "exported for 160 pixels"),
        ({}, {"classes": ["people"]}, "no class 'people': it has person, =ball"),
    ],
)
def test_an_export_that_cannot_serve_is_refused(tmp_path, kind, options, cause):
    with pytest.raises(InputError, match=cause):
        Detector(export(tmp_path / "red.onnx", **kind), **options)(picture(0))


def test_what_is_no_export_is_refused(tmp_path):
    (tmp_path / "a.onnx").write_text("weights")
    with pytest.raises(InputError, match="is no ONNX model"):
        Detector(tmp_path / "a.onnx")
    with pytest.raises(InputError, match="yolo export"):
        Detector("yolo11n.pt")


def test_detr_gives_what_transformers_gives():
    y, x = np.mgrid[:96, :160]
    sky = np.stack([200 - y, 100 + x // 2, 60 + (x * y) % 16], axis=-1)
    pixels = np.where((np.hypot(x - 50, y - 40) < 25)[..., None], [20, 130, 250], sky).astype(np.uint8)
    detector = Detector(classes="all", size=96)
    *box, score, kind = max(detector(pixels).tolist(), key=lambda row: row[4])
    # From DetrForObjectDetection: an orange, and no object with the chance 0.519.
    centre, sides = np.array([0.3256, 0.3318]) * (160, 96), np.array([0.1736, 0.0942]) * (160, 96)
    np.testing.assert_allclose(box, [*centre - sides / 2, *centre + sides / 2], atol=0.5)
    assert score == pytest.approx(0.481 / (0.481 + 10 * 0.519), abs=0.005) and detector.names[kind] == "orange"
    assert not len(Detector(size=96)(pixels))  # fruit does not move


def test_without_a_network_the_message_says_what_to_download(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"save https://.*detr-resnet-50.*model\.safetensors .* STPP_DETECTOR_DIR"):
        detr_network.published_weights(detr_network.Detr(), detr.RELEASE._replace(revision="0" * 40))


@pytest.mark.parametrize(
    ("shape", "fitted"), [((1080, 1920), (480, 864)), ((1920, 1080), (864, 480)), ((240, 320), (480, 640))]
)
def test_detr_sees_pictures_of_any_shape_alike(shape, fitted):
    assert detr.fitted(np.zeros((*shape, 3), np.uint8), 480).shape[:2] == fitted


def test_a_function_detects_on_some_frames_and_the_tracker_fills_in_the_rest(road):
    calls = []

    def find_red(pixels):
        left, top, width, height = cv2.boundingRect((pixels[..., 2] > 200).astype(np.uint8))
        calls.append(left)
        return [[left, top, left + width, top + height, 0.9]]

    tracks = np.concatenate(track_video(road, find_red, detect_every=4, checkpoint="none"))
    np.testing.assert_allclose(tracks[:, :4], list(map(true_box, range(30))), atol=4)
    assert len(calls) == 9 and set(tracks[:, 4]) == {1}


def test_training_can_read_only_the_frames_that_the_detector_saw(road):
    frames = frames_of(road, Hints())._replace(chosen=np.array([0, 10, 25]))
    assert [(pixels[80, :, 2] > 200).argmax() for pixels in frames.read([1, 2])] == [40, 70]


def test_the_command_needs_only_a_video(road, stpp):
    result = stpp("track", f"--video={road}", "--detector=red.onnx", "--checkpoint=none", "--noframes", "--csv")
    assert (result.stdout, result.stderr) == ("results/road.txt, results/road.csv: 1 track (1 =ball)\n", "")
    assert_one_true_track(rows := np.loadtxt("results/road.txt", delimiter=","))
    assert len(rows) == 30 and Path("results/detections/road.csv").read_text().endswith(",0.9000,1,'=ball\n")


def test_no_frame_is_detected_twice(road, monkeypatch):
    calls, detect = [], ultralytics.Export.detect

    def counted(self, pixels):
        calls.append(1)
        if len(calls) == 12 and not Path("results/detections/road.csv").exists():
            raise KeyboardInterrupt
        return detect(self, pixels)

    def read(job=DetectJob("red.onnx"), any_saved=False, **hints):  # noqa: B008
        return detected_sources(road, Hints(**hints), job, Path("results"), any_saved)[0].read().detections

    monkeypatch.setattr(ultralytics.Export, "detect", counted)
    with pytest.raises(KeyboardInterrupt):
        read()
    with next(Path("results/detections").glob("*.unfinished")).open("a") as draft:
        draft.write("1")  # as a kill would leave it
    assert read().frames.tolist() == list(range(30)) and len(calls) == 32
    assert len(read(classes=("person",))) == 0 and len(read(DetectJob(), any_saved=True)) == 30 and len(calls) == 32
    assert len(read(DetectJob("red.onnx", every=10))) == 4
    write_video(road, map(picture, range(1, 31)), (320, 180), FPS)
    assert read(DetectJob("red.onnx", every=10)).boxes[0, 0] == 22 and len(calls) == 40
    Path("results/detections/.road.json").unlink()
    with pytest.raises(InputError, match="would be lost"):
        read()


@contextlib.contextmanager
def served(length, form="mpegts"):
    """The address of a live stream on loopback."""

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            buffer, (codec, colours, options) = io.BytesIO(), ENCODERS[form]
            with contextlib.suppress(ConnectionError), av.open(buffer, "w", form, {"flush_packets": "1"}) as container:
                stream = container.add_stream(codec, FPS, options)
                encoder = stream.codec_context
                encoder.width, encoder.height, encoder.pix_fmt = 320, 180, colours
                for frame in range(length):
                    sent = buffer.tell()
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(picture(frame % 125), "bgr24")))
                    self.wfile.write(buffer.getvalue()[sent:])
                    time.sleep(1 / FPS)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://me:secret@127.0.0.1:{server.server_port}/gate?key=secret"
        server.shutdown()


def test_a_stream_is_written_as_it_goes_and_ctrl_c_leaves_whole_files(road, stpp):
    with served(10_000) as address:
        flags = "--detector=red.onnx", "--checkpoint=none", "--csv", "--annotate"
        process, result = stpp("track", f"--video={address}", *flags, wait=False), Path("results/gate.txt")
        while process.poll() is None and (not result.exists() or result.read_text().count("\n") < 5):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        said = "".join(process.communicate())
    assert process.returncode == 130 and "results/gate.txt" in said and "secret" not in said and "Error" not in said
    assert_one_true_track(np.loadtxt(result, delimiter=",")[:5])
    table = np.loadtxt("results/gate.csv", delimiter=",", skiprows=1, usecols=(0, 1))
    np.testing.assert_allclose(table[:, 1], (table[:, 0] - 1) / FPS, atol=1e-3)
    assert len(list(av.open("results/gate.mp4").decode(video=0))) >= 4 and not list(Path("results").glob(".*"))


@pytest.mark.parametrize("form", ["mpegts", "mpjpeg"])
def test_a_busy_reader_gets_the_newest_frame(form):
    with served(30, form) as address:
        before, shots = set(threading.enumerate()), streams.Stream(address).shots()
        first = next(shots)
        for thread in set(threading.enumerate()) - before:
            thread.join()
        (last,) = list(shots) or [first]
    assert last.number == 29 and last.picture[80, 100, 2] > 200 > last.picture[80, 70, 2]


def test_a_camera_that_fails_keeps_what_it_saw_and_replaces_nothing(road, monkeypatch):
    class Camera:
        def __init__(self, number):
            self.frames, self.isOpened, self.release = iter(range(12)), lambda: number == 0, lambda: None

        def read(self):
            time.sleep(1 / FPS)
            return next(((True, picture(frame)) for frame in self.frames), (False, None))

    def follow(address):
        track_stream(store.load("none"), address, Hints(), DetectJob("red.onnx"), Path("out"), TrackJob(online=True))

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    for name in ("camera0", "camera0-2"):
        with pytest.raises(InputError, match="camera 0 stopped"):
            follow("0")
        assert Path(f"out/detections/{name}.csv").read_text().splitlines()[-1].startswith("12,42.00,40.00")
    with pytest.raises(InputError, match="camera 1 cannot be opened"):
        follow("1")
