"""What a command is to work on: sequence folders, bare detections in any format that we read, or videos alone."""

import functools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tracking.errors import InputError
from tracking.io.clips import FoundClip, find_clips
from tracking.io.footage import IMAGE_SUFFIXES, VIDEO_SUFFIXES, Frames, files_of
from tracking.io.hints import USUAL_FPS, Hints, size_behind, video_behind
from tracking.io.image_names import is_generic
from tracking.io.sequences import (
    DETECTIONS,
    GROUND_TRUTH,
    INFO,
    Sequence,
    as_asked,
    find_footage,
    find_sequences,
    name_of,
    read_sequence,
    read_video_info,
)
from tracking.limits import MAX_FRAMES
from tracking.table import BoxTable


class Source(NamedTuple):
    """One sequence, not yet read."""

    name: str
    read: Callable[[], Sequence]
    folder: Path  # where its maps/ and gt/ would be
    inputs: tuple[Path, ...]  # no output may be one of these files, or lie in one of these folders
    footage: Path | None = None  # the video or the images that the user has named
    detected: bool = False  # whether stpp runs the detector


def folder_sources(data_dir: Path, hints: Hints) -> list[Source]:
    def source(folder: Path) -> Source:
        inputs = *(folder / name for name in (DETECTIONS, GROUND_TRUTH, INFO)), *files_of(folder, VIDEO_SUFFIXES)
        return Source(name_of(folder), functools.partial(read_sequence, folder, hints), folder, inputs)

    return [source(folder) for folder in find_sequences(data_dir)]


def file_sources(path: Path, footage: Path | None, hints: Hints) -> list[Source]:
    """One for each clip in a table, in COCO JSON, in a folder of YOLO labels, or in a folder of any of those.

    `footage` is one clip's video or images, or a folder with a video for each clip under the clip's name.
    """
    for given in (path, footage):
        if given and not given.exists():
            raise InputError(f"{given} does not exist")
    if (path / DETECTIONS).exists() or any(path.glob(f"*/{DETECTIONS}")):
        raise InputError(f"{path} is laid out in sequences: pass it as --data_dir")
    clips = find_clips(path, hints)
    if footage is None:
        sources = [_source(clip, clip.name, None, hints) for clip in clips]
    elif footage.is_dir() and not _is_images(footage, clips):
        sources = _with_videos(clips, footage, hints)
    else:
        clip = _filmed_clip(clips, footage)
        stem = name_of(footage) if footage.is_dir() else footage.stem
        sources = [_source(clip, clip.name if clip.names or is_generic(stem) else stem, footage, hints)]
    _check_names(sources)
    # A result in the folder of detections would be taken for more of them the next time.
    return [source._replace(inputs=(*source.inputs, path)) for source in sources]


def video_sources(path: Path, hints: Hints, detect: Callable[[str, Frames], Sequence]) -> list[Source]:
    """One for a video or for numbered images, or one for each video in a folder. `detect` takes a name and frames."""
    if not path.exists():
        raise InputError(f"{path} does not exist")

    def source(footage: Path) -> Source:
        name = _name_of_footage(footage)

        def read() -> Sequence:
            sequence = detect(name, frames_of(footage, hints))
            return sequence if hints.frames else sequence._replace(frames=None)

        return Source(name, read, footage.parent, (footage,), footage, detected=True)

    videos = files_of(path, VIDEO_SUFFIXES) or [find_footage(path) or path] if path.is_dir() else [path]
    sources = list(map(source, videos))
    _check_names(sources)
    return sources


def frames_of(footage: Path, hints: Hints) -> Frames:
    """Of footage that has no detections yet. A sequence's images have the rate in its seqinfo.ini."""
    if footage.is_dir() and hints.fps is None:
        if not (info := read_video_info(footage.absolute().parent)):
            warnings.warn(f"{footage} does not say its frame rate: taking --fps={USUAL_FPS:g}", stacklevel=1)
        hints = hints._replace(fps=info.fps if info else USUAL_FPS)
    return Frames(footage, video_behind(BoxTable.of([], []), str(footage), footage, hints))


def _name_of_footage(footage: Path) -> str:
    if not footage.is_dir():
        return footage.stem
    return name_of(footage / "..") if is_generic(name_of(footage)) else name_of(footage)


def _source(clip: FoundClip, name: str, footage: Path | None, hints: Hints) -> Source:
    def read() -> Sequence:
        raw = clip.read()
        origin = str(clip.path) if name == clip.path.stem else f"{clip.path} ({name})"
        size = size_behind(footage, hints) if raw.fractional else None
        detections, first_frame = raw.table(origin, MAX_FRAMES, size)
        video = video_behind(detections, origin, footage, hints)
        return as_asked(Sequence(name, video, detections, first_frame, names=raw.names), footage, hints)

    return Source(name, read, clip.path.parent, (clip.path, footage) if footage else (clip.path,), footage)


def _is_images(folder: Path, clips: list[FoundClip]) -> bool:
    """Whether the folder is one clip's frames. A video in it that is named after a clip shows that it is not."""
    named = any(_is_of(clip, video) for video in files_of(folder, VIDEO_SUFFIXES) for clip in clips)
    return not named and bool(files_of(folder, IMAGE_SUFFIXES))


def _is_of(clip: FoundClip, footage: Path) -> bool:
    stem = footage.name if footage.is_dir() else footage.stem
    return stem.casefold() in (name.casefold() for name in (clip.name, *clip.names))


def _filmed_clip(clips: list[FoundClip], footage: Path) -> FoundClip:
    """The only clip, or the one that the footage is named after."""
    if len(clips) == 1:
        return clips[0]
    own = [clip for clip in clips if _is_of(clip, footage)]
    if len(own) != 1:
        raise InputError(
            f"the detections are of {len(clips):,} clips, such as {clips[0].name} and {clips[1].name}, and {footage} "
            "is one video: give --video a folder with a video for each"
        )
    warnings.warn(f"of {len(clips):,} clips, taking only {own[0].name}, which {footage} shows", stacklevel=1)
    return own[0]


def _with_videos(clips: list[FoundClip], folder: Path, hints: Hints) -> list[Source]:
    """A clip without its video fails in its turn, and does not stop the others."""
    videos = files_of(folder, VIDEO_SUFFIXES)
    candidates = videos or sorted(path for path in folder.iterdir() if path.is_dir())
    sources = []
    for clip in clips:
        own = [footage for footage in candidates if _is_of(clip, footage)]
        source = _source(clip, clip.name, own[0] if own else None, hints)
        if len(own) != 1:
            cause = f"{folder} needs one video called {clip.name}, for {clip.path}, and has {len(own) or 'none'}"
            source = source._replace(read=functools.partial(_fail, cause))
        sources.append(source)
    if unused := sorted(set(videos) - {source.footage for source in sources}):
        cause = f"there are no detections for {len(unused):,} of its videos, such as {unused[0].name}"
        warnings.warn(f"{folder}: {cause}", stacklevel=1)
    return sources


def _fail(cause: str) -> Sequence:
    raise InputError(cause)


def _check_names(sources: list[Source]) -> None:
    """In any letter case, since some file systems do not tell them apart."""
    seen: dict[str, Source] = {}
    for source in sources:
        if (other := seen.setdefault(source.name.casefold(), source)) is not source:
            paths = f"{other.inputs[0]} and {source.inputs[0]}"
            raise InputError(f"{paths} both have a clip called {source.name}, whose results would be one file")
