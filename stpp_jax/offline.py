"""Offline tracking, from the top down: the causal step's stages on whole windows, and then linking and polish."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from stpp_jax import runtime, step
from stpp_jax.checkpoints.model import Model
from stpp_jax.cues import returns
from stpp_jax.inputs import Footage, ListedDetections
from stpp_jax.networks.linking import link_chances, polish
from stpp_jax.point_process.ratings import apply_ratings
from tracking.association.redetection import SEARCHES_PER_SECOND
from tracking.cadence import at_own_pace
from tracking.geometry.camera import with_camera_path
from tracking.io.footage import Pictures
from tracking.linking.appearance import Looks, whiten
from tracking.linking.levels import link
from tracking.linking.paper_trackers import baseline_tracker, density_peak_tracker
from tracking.linking.tracklets import with_given_classes, with_track_classes
from tracking.polish.sweeps import with_sightings
from tracking.scores import new_history
from tracking.table import BoxTable, State, Video, checked_video
from tracking.threads import ahead, as_they_come
from tracking.windows import Window, apart, frames_in, stitch, windows_of

if TYPE_CHECKING:  # work on boxes alone must not load OpenCV
    from tracking.io.keyframes import Keyframes

STRAY_SHARE = 0.3  # of its score, which the filter leaves to a box that is on no track
EVEN_CHANCE = 0.5
FILMED_WINDOW_SECONDS, FILMED_WINDOW_BOXES = 120.0, 40_000  # all of whose keyframes and embeddings are kept


def track(
    detections: Iterable[Any],
    image_size: tuple[int, int],
    fps: float = 30,
    *,
    filter: bool = True,
    checkpoint: str | Path | Model = "shipped",
    class_agnostic: bool = False,
    frames: Footage | None = None,
    embeddings: Iterable[Any] | None = None,
    timestamps: Iterable[float] | None = None,
    device: str | None = "cpu",
    **options: Any,
) -> list[np.ndarray]:
    """Tracks a whole video, looking both ways in time.

    Args:
        detections: For each frame, anything that `Tracker.update` takes.
        frames: A video file, a folder of numbered images, or the BGR pictures in turn, which are read once.
        embeddings: For each frame, (N, D) appearance vectors.
        timestamps: For each frame, seconds on any clock, where frames were dropped.
        options: These and the other arguments are those of `Tracker`.

    Returns:
        For each frame, (M, 8) as from `Tracker.update`. The score is the chance that the box is right. A box that
        was filled in has the index -1.
    """
    model = runtime.open_model(checkpoint, options, device)
    model = model.using(filter=filter, external_embeddings=embeddings is not None)
    given = ListedDetections(detections, embeddings)
    if timestamps is not None:
        given.space_out(timestamps, checked_video(image_size, fps).fps)
    table = given.table.replace(classes=0 * given.table.classes) if class_agnostic else given.table
    video = checked_video(image_size, fps, given.spacing.length)
    tracks = track_table(model, table, video, given.pictures(frames, video, model))
    tracks = with_given_classes(tracks, given.table) if class_agnostic else tracks
    return given.split(tracks, [tracks.ids, tracks.scores, tracks.classes])


def filter_detections(
    detections: Iterable[Any],
    image_size: tuple[int, int],
    fps: float = 30,
    *,
    checkpoint: str | Path | Model = "shipped",
    frames: Footage | None = None,
    device: str | None = "cpu",
    **options: Any,
) -> list[np.ndarray]:
    """Cleans a whole video's detections for any other tracker. The arguments are those of `track`.

    Returns:
        For each frame, (M, 7): the corrected x1, y1, x2, y2, a score from 0 to 1, the class, and the index of the
        input row.
    """
    model, given = runtime.open_model(checkpoint, options, device), ListedDetections(detections)
    video = checked_video(image_size, fps, given.spacing.length)
    cleaned = filter_table(model, given.table, video, given.pictures(frames, video, model))
    return given.split(cleaned, [cleaned.scores, cleaned.classes])


def track_table(
    model: Model,
    detections: BoxTable,
    video: Video,
    pictures: Pictures | None = None,
    on_rated: Callable[[BoxTable], None] | None = None,
) -> BoxTable:
    """Tracks in frame order, with identities from 1. `on_rated` is shown each window's detections, with ratings."""
    cadence, detections, video, pictures = at_own_pace(detections, video, pictures)
    results = _by_window(track_window, model, detections, video, pictures, on_rated)
    tracks = with_track_classes(BoxTable.gathered(stitch(results), len(detections)))
    if not cadence:
        return tracks
    tracks = cadence.filled(tracks)
    return tracks[(tracks.sources >= 0) | (tracks.scores > min(model.settings.linking.fill_chance, EVEN_CHANCE))]


def filter_table(model: Model, detections: BoxTable, video: Video, pictures: Pictures | None = None) -> BoxTable:
    """The detections that are worth keeping, corrected, and with scores from 0 to 1."""
    cadence, detections, video, pictures = at_own_pace(detections, video, pictures)
    results = _by_window(filter_window, model.changed(sightings=False), detections, video, pictures)
    parts = itertools.starmap(Window.own, results)
    kept = BoxTable.gathered((part[np.lexsort((part.sources, part.frames))] for part in parts), len(detections))
    kept = kept.replace(ids=np.full(len(kept), -1))
    return cadence.restored(kept) if cadence else kept


def _by_window(
    work: Callable[..., BoxTable],
    model: Model,
    detections: BoxTable,
    video: Video,
    pictures: Pictures | None,
    on_rated: Callable[[BoxTable], None] | None = None,
) -> Iterator[tuple[Window, BoxTable]]:
    """Calibrates, encodes and rates. Yields what `work` makes of each window, on the whole video's clock."""

    def run(window: Window, boxes: BoxTable, clip: Video, keyframes: "Keyframes | None" = None) -> BoxTable:
        state = step.new_state(model, clip)
        boxes = step.rate(model, state, boxes, clip, backward=model.settings.process.backward)
        if on_rated:
            on_rated(window.own(window.placed(boxes)))
        return window.placed(work(model, state, apply_ratings(boxes, model.settings.process), clip, keyframes))

    def run_shots(window: Window, boxes: BoxTable, clip: Video, keyframes: "Keyframes") -> BoxTable:
        """Each as a video of its own, so that no identity and no box crosses a cut."""
        results = []
        for start, stop in clip.shots():
            shot = window._replace(first=window.first + start, last=window.first + stop)
            results.append(run(shot, *Window(start, start, stop, stop).of(boxes, clip), keyframes.part(start, stop)))
        return apart(results)

    def run_unseen(job: tuple[Window, np.ndarray]) -> BoxTable:
        window, history = job
        boxes, clip = window.of(detections, video)
        return run(window, step.admit(history, boxes, model.rates), clip)

    results: Iterator[BoxTable]
    if pictures and model.sees:
        detections = step.admit(new_history(), detections, model.rates)
        windows = windows_of(detections, video, FILMED_WINDOW_SECONDS, FILMED_WINDOW_BOXES)
        encoded = ahead(encode_windows(model, detections, video, pictures, windows), 1)
        results = (run_shots(window, *clip) for window, clip in zip(windows, encoded, strict=True))
    else:
        windows = windows_of(detections, video)
        results = as_they_come(run_unseen, _with_histories(model, detections, windows))
    return zip(windows, results, strict=True)


def _with_histories(model: Model, detections: BoxTable, windows: list[Window]) -> Iterator[tuple[Window, np.ndarray]]:
    """What calibration remembers as each window opens. Its columns for a whole video would take too much memory."""
    history, done = new_history(), 0
    for window in windows:
        step.admit(history, detections[detections.between(done, window.first)], model.rates)
        yield window, history.copy()
        done = window.first


def encode_windows(
    model: Model, detections: BoxTable, video: Video, pictures: Pictures, windows: list[Window]
) -> Iterator[tuple[BoxTable, Video, "Keyframes"]]:
    """The one pass through the pictures. Yields each window as a video of its own, and lets go of what is past."""
    from tracking.io.keyframes import Keyframes

    keyframes, stride = Keyframes(), max(round(video.fps / SEARCHES_PER_SECOND), 1)

    def decoded() -> Iterator[tuple[int, np.ndarray]]:
        for frame, picture in zip(frames_in(windows), pictures(frames_in(windows)), strict=True):
            if frame % stride == 0 and model.redetects:
                keyframes.keep(frame, picture)
            yield frame, picture

    stream, state = ahead(decoded()), State()
    encoded: dict[int, tuple[BoxTable, Video]] = {}
    for window in windows:
        encoded = {frame: each for frame, each in encoded.items() if frame >= window.first}
        for frame, picture in itertools.islice(stream, window.last - window.first - len(encoded)):
            boxes = detections[detections.between(frame, frame + 1)]
            encoded[frame] = step.encode(model, state, boxes, video._replace(length=1), picture)
        tables, frames = zip(*encoded.values(), strict=True)
        table = BoxTable.concatenate(tables)
        table = table.replace(frames=table.frames - window.first)
        yield table, Video.join(frames), keyframes.part(window.first, window.last)
    next(stream, None)  # a reader finds out at its end whether it has too many pictures


def track_window(
    model: Model, state: State, detections: BoxTable, video: Video, keyframes: "Keyframes | None" = None
) -> BoxTable:
    """From the detections that rating has kept to finished tracks."""
    settings = model.settings
    if settings.linking.linker != "learned":
        return _track_as_the_paper(model, detections, video)
    detections, video = associate_window(model, state, detections, video)
    looks = Looks.of(detections, video.fps) if model.calibrates_appearance else None
    if model.embeds and not keyframes:
        detections = detections.replace(embeddings=detections.embeddings[:, :0])
    tracks = link(detections, video, functools.partial(link_chances, model, looks=looks), settings.linking)
    if keyframes:
        from stpp_jax.vision.second_look import keyframe_verifiers

        verifiers = keyframe_verifiers(model, state["verdicts"], video, keyframes)
        tracks = with_sightings(tracks, video, verifiers, settings.association)
    return returns.rejoin(model, polish(model, tracks, detections, video), video)


def associate_window(model: Model, state: State, detections: BoxTable, video: Video) -> tuple[BoxTable, Video]:
    """Association, and what its tracks then show: the camera's path, and the metric of learned embeddings."""
    detections = step.associate(model, state, detections, video)
    learned = model.learned_appearance and detections.embeddings.size
    return whiten(detections) if learned else detections, with_camera_path(video, detections)


def _track_as_the_paper(model: Model, detections: BoxTable, video: Video) -> BoxTable:
    settings = model.settings
    detections = detections if model.links_by_appearance else detections.bare()
    if settings.linking.linker == "density_peaks":
        return density_peak_tracker(detections, video, settings.association, settings.linking)
    return baseline_tracker(detections, video, settings.linking)


def filter_window(
    model: Model, state: State, detections: BoxTable, video: Video, keyframes: "Keyframes | None" = None
) -> BoxTable:
    """Learned tracks have the last word: a box on one takes its place and score from it, and a stray is marked down."""
    if model.settings.linking.linker != "learned" or model.settings.process.rating != "marked":
        return detections.bare()
    tracks = track_window(model, state, detections, video, keyframes)
    strays = detections.bare()[~np.isin(detections.sources, tracks.sources)]
    return BoxTable.concatenate([tracks[tracks.sources >= 0], strays.replace(scores=STRAY_SHARE * strays.scores)])
