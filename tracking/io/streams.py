"""Live video: a camera of this machine, or a stream on the network."""

import errno
import re
import time
import urllib.parse
from collections.abc import Generator, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

import av
import numpy as np

from tracking.errors import InputError
from tracking.io.decoding import converter, frames_in
from tracking.io.opencv import cv2
from tracking.threads import newest

PATIENCE = 15.0  # seconds of silence, after which a stream counts as lost
PROBE_MICROSECONDS = 500_000  # of a stream, which FFmpeg holds back to find out what is in it
SHORTEST_STEP = 1e-3  # seconds
LONGEST_NAME = 100
SEGMENTED = ("hls", "dash")


class Shot(NamedTuple):
    number: int  # from 0. The frames that were dropped count too
    seconds: float  # since the first frame
    picture: np.ndarray  # BGR, of the size that the first had


class Stream:
    """`address` is a camera's number, /dev/videoN, or a URL. Names and messages never show a password or a query."""

    def __init__(self, address: str) -> None:
        self.address, self.is_camera = address, "://" not in address
        if self.is_camera:
            self.shown, self.name = f"camera {address}", f"camera{address.removeprefix('/dev/video')}"
            return
        scheme, _, rest = address.partition("://")
        host, _, path = rest.partition("?")[0].rpartition("@")[2].partition("/")
        stem = PurePosixPath(urllib.parse.unquote(path)).stem or host
        self.shown = f"{scheme}://{host}/{path}"
        self.name = re.sub(r"[^\w-]+", "_", stem)[:LONGEST_NAME].strip("_") or "stream"

    def shots(self, every: int = 1) -> Generator[Shot, None, None]:
        """Always the newest of every so-manieth frame: those that come while the caller is busy are dropped."""
        as_shown, size = converter(), None
        numbered = enumerate(_on_one_clock(self._camera() if self.is_camera else self._network()))
        for number, (seconds, frame) in newest(each for each in numbered if each[0] % every == 0):
            picture = frame if isinstance(frame, np.ndarray) else as_shown(frame)
            size = size or picture.shape[1::-1]
            yield Shot(number, seconds, picture if picture.shape[1::-1] == size else cv2.resize(picture, size))
        if size is None:
            raise InputError(f"{self.shown} gave no picture")

    def _camera(self) -> Iterator[tuple[float, np.ndarray]]:
        camera = cv2.VideoCapture(int(self.address) if self.address.isdecimal() else self.address)
        if not camera.isOpened():
            raise InputError(f"{self.shown} cannot be opened: is it there, and free, and may you read it?")
        try:
            while (picture := camera.read()[1]) is not None:
                yield time.monotonic(), picture
        finally:
            camera.release()
        raise InputError(f"{self.shown} stopped giving pictures")

    def _network(self) -> Iterator[tuple[float, av.VideoFrame]]:
        options = {"rtsp_flags": "prefer_tcp", "analyzeduration": str(PROBE_MICROSECONDS)}
        container = None
        try:
            with av.open(self.address, options=options, timeout=PATIENCE) as container:
                if not container.streams.video:
                    raise InputError(f"{self.shown} has no video")
                # Motion JPEG has no clock, and FFmpeg would make one up.
                has_clock = not container.format.flags & av.format.Flags.no_timestamps.value
                packets = container.demux(container.streams.video[0])
                frames = (frame for packet in packets for frame in frames_in(packet, forgiving=True))
                timed = ((f.time if has_clock and f.time is not None else time.monotonic(), f) for f in frames)
                comes_early = container.duration or container.format.name in SEGMENTED
                yield from _in_real_time(_on_one_clock(timed)) if comes_early else timed
        except av.error.ExitError:
            raise InputError(f"{self.shown} sent nothing for {PATIENCE:g} seconds") from None
        except av.FFmpegError as error:
            if error.errno != errno.EIO or container is None:  # that is how FFmpeg says that a server has hung up
                raise InputError(f"{self.shown} cannot be read: {error.strerror}") from None


def _on_one_clock(timed: Iterator[tuple]) -> Iterator[tuple]:
    """Times that rise from 0. Where the source's clock stalls or jumps, the step before is taken again."""
    elapsed, step, before = 0.0, SHORTEST_STEP, None
    for seconds, frame in timed:
        if before is not None:
            step = max(seconds - before, SHORTEST_STEP) if 0 < seconds - before < PATIENCE else step
            elapsed += step
        before = seconds
        yield elapsed, frame


def _in_real_time(timed: Iterator[tuple]) -> Iterator[tuple]:
    """A file or a segment arrives all at once, and nearly all of it would be dropped."""
    start = time.monotonic()
    for seconds, frame in timed:
        time.sleep(max(start + seconds - time.monotonic(), 0))
        yield seconds, frame
