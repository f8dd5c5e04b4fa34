"""Writing video, a picture at a time."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from tracking.io.atomic import replacing

# Every player takes H.264 in MP4, and every browser takes VP8 in WebM.
CODECS = {
    ".mp4": ("libx264", {"preset": "superfast", "crf": "23"}),
    ".webm": ("libvpx", {"deadline": "realtime", "cpu-used": "8", "crf": "10", "b": "3M", "g": "30"}),
}
TICK = Fraction(1, 90_000)  # seconds, of the clock for uneven times


def write_video(
    path: Path, pictures: Iterable[np.ndarray], size: tuple[int, int], fps: float, seconds: np.ndarray | None = None
) -> None:
    """Streams BGR pictures into an .mp4 or .webm file of the (width, height) `size`, made even.

    `seconds` has each picture's time, where they are uneven.
    """
    codec, options = CODECS[path.suffix]
    with replacing(path) as scratch, scratch.open("wb") as file, av.open(file, "w", path.suffix[1:]) as container:
        stream = container.add_stream(codec, Fraction(fps).limit_denominator(1001), options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = size[0] + size[0] % 2, size[1] + size[1] % 2, "yuv420p"
        if seconds is not None:
            encoder.time_base = TICK
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "bgr24")
            if seconds is not None:
                frame.pts, frame.time_base = round((seconds[number] - seconds[0]) / TICK), TICK
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
