"""Which frames a video file shows, and when. They are numbered as a decoder gives them, which is how OpenCV does."""

import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from tracking.errors import InputError
from tracking.spacing import usual_rate

CHECKED_FRAMES = 100  # decoded, to see whether the packets can be trusted
DEEPEST_REORDERING = 16  # frames, in H.264
VP8_SHOW_FRAME = 0x10  # a bit of a packet's first byte
CLOCK_RESOLUTION = 0.002  # seconds: Matroska and FLV round each time to a millisecond
ABSURD_RATIO = 1.9  # of a header's rate to the frames' own: some give that of the fields, or of the clock
REMEMBERED_VIDEOS = 16


class Index(NamedTuple):
    """`seconds` has each frame's time since the first, unless the frames come steadily at `fps`."""

    length: int
    fps: float
    seconds: np.ndarray | None


def index_of(path: Path) -> Index:
    """Worked out once for each version of a file."""
    status = path.stat()
    try:
        return _index(path.resolve(), status.st_size, status.st_mtime_ns)
    except (av.FFmpegError, IndexError):
        raise InputError(f"{path} is damaged, or is not a video") from None


def decode(path: Path) -> Iterator[av.VideoFrame]:
    """From the first frame that can be decoded, which is a keyframe, up to the end or to damage."""
    with av.open(path.resolve()) as container:
        stream, started = container.streams.video[0], False
        if stream.codec_context is None:  # FFmpeg has no decoder for it
            return
        stream.codec_context.thread_type = "AUTO"
        try:
            for packet in container.demux(stream):
                frames = frames_in(packet, forgiving=not started)
                started = started or bool(frames)
                yield from frames
        except av.FFmpegError:
            return


def converter() -> Callable[[av.VideoFrame], np.ndarray]:
    """To BGR pictures, turned as a player would show them, since phones film upright and note the rotation."""
    reformatter = av.video.reformatter.VideoReformatter()

    def as_shown(frame: av.VideoFrame) -> np.ndarray:
        pixels = reformatter.reformat(frame, format="bgr24").to_ndarray()
        return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))

    return as_shown


def frames_in(packet: av.Packet, forgiving: bool) -> list:
    try:
        return packet.decode()
    except av.FFmpegError:
        if forgiving:
            return []
        raise


@functools.lru_cache(REMEMBERED_VIDEOS)
def _index(path: Path, *_version: int) -> Index:
    with av.open(path) as container:
        stream = container.streams.video[0]
        fps, tick = float(stream.average_rate or stream.guessed_rate or 0), float(stream.time_base or 0)
        promised = _packet_stamps(container, stream)
    shown = (frame.pts for frame in decode(path))
    opening = np.array(list(itertools.islice(shown, CHECKED_FRAMES)), float)  # NaN for a frame without a time
    stamps = _confirmed(promised, opening)
    if stamps is None:
        stamps = np.append(opening, np.array(list(shown), float))
    return _timed(tick * (stamps - stamps[:1]), fps)


def _packet_stamps(container: av.container.InputContainer, stream: av.VideoStream) -> np.ndarray | None:
    """The sorted times of the packets that are meant to be shown. None if one is damaged, or the clock is unsound."""
    is_vp8 = stream.codec_context is not None and stream.codec_context.name == "vp8"
    stamps = []
    for packet in container.demux(stream):
        if not packet.size or packet.is_discard or (is_vp8 and not bytes(packet)[0] & VP8_SHOW_FRAME):
            continue
        if packet.is_corrupt or packet.pts is None:
            return None
        stamps.append(packet.pts)
    order = np.argsort(stamps)
    in_order = np.array(stamps, float)[order]
    restarts = (abs(order - np.arange(len(order))) > 2 * DEEPEST_REORDERING).any()
    return None if restarts or (np.diff(in_order) == 0).any() else in_order


def _confirmed(promised: np.ndarray | None, opening: np.ndarray) -> np.ndarray | None:
    """The packets' times from the first decoded frame on, if the video goes on and its `opening` bears them out."""
    if promised is None or len(opening) < CHECKED_FRAMES:
        return None
    settled = np.sort(opening)[:-DEEPEST_REORDERING]  # AVI gives its frames their times in the order of decoding
    promised = promised[promised >= settled[0]]
    return promised if np.array_equal(promised[: len(settled)], settled) else None


def _timed(seconds: np.ndarray, stated_fps: float) -> Index:
    """The frames' times count only if they are all there and in order. They then overrule an absurd header."""
    if len(seconds) < 2 or not (np.diff(seconds) > 0).all():
        return Index(len(seconds), stated_fps, None)
    rate = usual_rate(seconds)
    fps = stated_fps if 0 < stated_fps < ABSURD_RATIO * rate else rate
    drift = abs(seconds - np.arange(len(seconds)) / fps)
    return Index(len(seconds), fps, seconds if (drift > CLOCK_RESOLUTION).any() else None)
