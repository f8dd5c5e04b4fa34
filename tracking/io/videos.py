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


def write_video(path: Path, pictures: Iterable[np.ndarray], size: tuple[int, int], fps: float) -> None:
    """Streams BGR pictures into an .mp4 or .webm file of the (width, height) `size`, made even."""
    codec, options = CODECS[path.suffix]
    with replacing(path) as scratch, scratch.open("wb") as file, av.open(file, "w", path.suffix[1:]) as container:
        stream = container.add_stream(codec, Fraction(fps).limit_denominator(1001), options)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = size[0] + size[0] % 2, size[1] + size[1] % 2, "yuv420p"
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        container.mux(stream.encode())
