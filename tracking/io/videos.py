"""Writing video, a picture at a time."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from tracking.io.atomic import replacing

# Safari and most players take H.264 in MP4, and browsers without patented codecs take VP8 in WebM.
# A player seeks by way of a keyframe, so those come every `g` frames. VP8's threads spin, for five times the work.
CODECS = {
    ".mp4": ("libx264", {"preset": "superfast", "crf": "23", "g": "60"}),
    ".webm": ("libvpx", {"deadline": "realtime", "cpu-used": "-12", "crf": "10", "b": "3M", "g": "60", "threads": "1"}),
}
TICK = Fraction(1, 90_000)  # seconds, of the clock for uneven times


def write_video(
    path: Path, pictures: Iterable[np.ndarray], size: tuple[int, int], fps: float, seconds: np.ndarray | None = None
) -> None:
    with video_writer(path, size, fps, seconds) as write:
        for picture in pictures:
            write(picture)


@contextlib.contextmanager
def video_writer(
    path: Path, size: tuple[int, int], fps: float, seconds: np.ndarray | list[float] | None = None
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yields a function that adds a BGR picture to an .mp4 or .webm file of the (width, height) `size`, made even.

    `seconds` has each picture's time, where they are uneven.
    """
    codec, options = CODECS[path.suffix]
    with replacing(path) as scratch, scratch.open("wb") as file, av.open(file, "w", path.suffix[1:]) as container:
        stream = container.add_stream(codec, Fraction(fps).limit_denominator(1001), options)
        assert isinstance(stream, av.VideoStream)
        encoder, numbers = stream.codec_context, itertools.count()
        encoder.width, encoder.height, encoder.pix_fmt = size[0] + size[0] % 2, size[1] + size[1] % 2, "yuv420p"
        if seconds is not None:
            encoder.time_base = TICK

        def write(picture: np.ndarray) -> None:
            frame = av.VideoFrame.from_ndarray(picture, "bgr24")
            if seconds is not None:
                frame.pts, frame.time_base = round((seconds[next(numbers)] - seconds[0]) / TICK), TICK
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())
