"""A sequence as a video file: with its tracks drawn in, or clean for a page to draw on."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from tracking.io import drawing
from tracking.io.sequences import Sequence
from tracking.io.videos import video_writer, write_video
from tracking.table import BoxTable, Video
from tracking.threads import ahead


def film(
    path: Path, sequence: Sequence, tracks: BoxTable, longest_side: int, seconds: np.ndarray | None = None
) -> None:
    """Draws on the sequence's frames, or on a plain ground. `seconds` has each frame's time, where they are uneven."""
    video = sequence.video
    size = _fitted(video, longest_side)
    tracks = tracks.replace(boxes=tracks.boxes * np.tile(np.divide(size, video[:2]), 2))

    def annotated() -> Iterator[np.ndarray]:
        for number, picture in enumerate(_pictures(sequence, size)):
            drawing.draw_tracks(picture, tracks[tracks.between(number, number + 1)], sequence.names)
            drawing.draw_label(picture, str(number + sequence.first_frame), (0, 0))
            yield picture

    write_video(path, _with_progress(annotated(), sequence), size, video.fps, seconds)


def clean_films(paths: Iterable[Path], sequence: Sequence, longest_side: int, fps: float) -> None:
    """The bare frames, read once and written to each path in its own format."""
    size = _fitted(sequence.video, longest_side)
    with contextlib.ExitStack() as files:
        writers = [files.enter_context(video_writer(path, size, fps)) for path in paths]
        for picture in _with_progress(_pictures(sequence, size), sequence):
            for write in writers:
                write(picture)


def _fitted(video: Video, longest_side: int) -> tuple[int, int]:
    scale = min(longest_side / max(video[:2]), 1)
    return max(round(scale * video.width), 2), max(round(scale * video.height), 2)


def _pictures(sequence: Sequence, size: tuple[int, int]) -> Iterator[np.ndarray]:
    frames = sequence.frames.read() if sequence.frames else itertools.repeat(None, sequence.video.length)
    return (drawing.canvas(frame, size) for frame in frames)


def _with_progress(pictures: Iterator[np.ndarray], sequence: Sequence) -> Iterable[np.ndarray]:
    """They are made in another thread, while this one encodes."""
    return tqdm(ahead(pictures), sequence.name, sequence.video.length, unit="frame", disable=None, leave=False)
