"""The offline pipeline, from the top down: survey the pictures, rate, associate, link, look again, polish."""

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.cues.costs import cues_of
from stpp_jax.linking.linker import link, link_chances
from stpp_jax.linking.polish import polish
from stpp_jax.point_process.passes import rate
from stpp_jax.point_process.ratings import CONFUSING, chance, cleaned, trust_in
from tracking.cadence import Cadence
from tracking.linking.context import Context, Rated, build_tracklets
from tracking.linking.paper_trackers import baseline_tracker, density_peak_tracker
from tracking.linking.tracklets import Tracklets
from tracking.polish.sweeps import Looks, with_sightings
from tracking.scores import calibrated, unrated_trust
from tracking.table import BoxTable, Video
from tracking.threads import ahead, in_parallel
from tracking.windows import Window, frames_in, stitch, windows_of

if TYPE_CHECKING:  # work on boxes alone must not load OpenCV
    from stpp_jax.vision.survey import Survey

Pictures = Callable[[Iterable[int]], Iterable[np.ndarray]]  # reads some frames, in rising order
STRAY_SHARE = 0.3  # of its score, which the filter leaves to a box that is on no track
LONGEST_SURVEY = 120.0  # seconds in a window, all of whose keyframes are kept


class Clip(NamedTuple):
    """One window, rated."""

    rated: Rated
    video: Video
    looks: Looks | None = None  # where lost tracks can be looked for


def track(
    model: Model, detections: BoxTable, video: Video, filter: bool = True, pictures: Pictures | None = None
) -> BoxTable:
    """Tracks in frame order, with identities from 1."""
    cadence, detections, video, pictures = at_own_pace(detections, video, pictures)
    windows, results = _by_window(track_clip, model, detections, video, filter, pictures)
    tracks = stitch(windows, results) if windows else detections
    return cadence.filled(tracks) if cadence else tracks


def filter_detections(model: Model, detections: BoxTable, video: Video, pictures: Pictures | None = None) -> BoxTable:
    """The detections that are worth keeping, corrected, and with scores from 0 to 1."""
    cadence, detections, video, pictures = at_own_pace(detections, video, pictures)
    windows, results = _by_window(filter_clip, model.changed(sightings=False), detections, video, True, pictures)
    kept = BoxTable.concatenate([detections[:0].without_embeddings(), *map(Window.own, windows, results)])
    kept = kept[np.lexsort((kept.sources, kept.frames))].replace(ids=np.full(len(kept), -1))
    return cadence.restored(kept) if cadence else kept


def at_own_pace(
    detections: BoxTable, video: Video, pictures: Pictures | None
) -> tuple[Cadence | None, BoxTable, Video, Pictures | None]:
    """The input without the frames that the detector skipped, if it did."""
    if not (cadence := Cadence.of(detections, video)):
        return None, detections, video, pictures
    read = pictures and (lambda frames: pictures(cadence.frames[frame] for frame in frames))
    return cadence, *cadence.slowed(detections, video), read


def _by_window(
    work: Callable[[Model, Clip], BoxTable],
    model: Model,
    detections: BoxTable,
    video: Video,
    filter: bool,
    pictures: Pictures | None,
) -> tuple[list[Window], list[BoxTable]]:
    """The windows of a video, and the `placed` result of `work` on each."""
    if pictures and model.sees:
        from stpp_jax.vision.survey import survey

        windows = windows_of(detections, video, LONGEST_SURVEY)
        surveys = ahead(survey(model, detections, video, pictures(frames_in(windows)), windows), 1)
        results = [work(model, seen_clip(model, next(surveys), filter)) for _ in windows]
    else:
        windows = windows_of(detections, video)
        results = in_parallel(lambda part: work(model, clip_of(model, *part.of(detections, video), filter)), windows)
    return windows, list(map(Window.placed, windows, results))


def clip_of(model: Model, detections: BoxTable, video: Video, filter: bool = True) -> Clip:
    """Rates from the boxes alone."""
    return Clip(_rated(model, detections, rate(model, detections, video) if filter and model.rates else None), video)


def seen_clip(model: Model, seen: "Survey", filter: bool = True) -> Clip:
    """Rates with the camera's moves known, and lets the second look amend that."""
    from stpp_jax.vision.second_look import SecondOpinion

    detections, video = seen.detections, seen.video
    if "look" not in model.weights:
        return clip_of(model, detections, video, filter)
    ratings = rate(model, detections, video) if filter and model.rates else None
    second, picture = SecondOpinion(model, video.width), seen.keyframes.reader()
    second.standards.learn(seen.verdicts, trust_in(ratings, calibrated(detections).scores), detections.classes)
    if ratings is not None:
        ratings = second.amended(ratings, seen.verdicts, detections.classes)

    def looks(frame: int) -> Callable | None:
        return (lambda *boxes: second.look(picture(frame), *boxes)) if frame in seen.keyframes else None

    return Clip(_rated(model, detections, ratings, seen.looks), video, looks if seen.keyframes else None)


def _rated(model: Model, detections: BoxTable, ratings: np.ndarray | None, looks: np.ndarray | None = None) -> Rated:
    """The detections that are worth keeping, by (N, RATING_SIZE) ratings or else by their own scores."""
    levels, count = calibrated(detections).scores, len(detections)
    boxes, scores, kept, confusion = detections.boxes, unrated_trust(levels), np.ones(count, bool), np.zeros(count)
    if ratings is not None:
        boxes, scores, kept = cleaned(boxes, scores, ratings, model.settings.process)
        confusion = chance(ratings[:, CONFUSING])
    looks = np.empty((count, 0)) if looks is None else looks
    return Rated(detections.replace(boxes=boxes, scores=scores), detections.boxes, levels, confusion, looks).select(
        kept
    )


def tracklets_of(model: Model, clip: Clip) -> tuple[Tracklets, Context]:
    """Associates the rated detections, and cuts the tracks where they are in doubt."""
    cues = cues_of(model, clip.rated.looks.shape[1] > 0, clip.video.ground)
    return build_tracklets(clip.rated, clip.video, model.settings.association, model.settings.linking, cues)


def track_clip(model: Model, clip: Clip) -> BoxTable:
    association, linking, detections = model.settings.association, model.settings.linking, clip.rated.detections
    if linking.linker == "learned":
        tracklets, context = tracklets_of(model, clip)
        tracks, certainty = link(tracklets, context, functools.partial(link_chances, model), linking)
        if clip.looks:
            tracks, context = with_sightings(tracks, context, clip.looks, association)
        return polish(model, tracks, context, certainty)
    if not detections.embeddings.size and "appearance" in model.settings.cues.names:
        detections = detections.replace(embeddings=clip.rated.looks)
    if linking.linker == "density_peaks":
        return density_peak_tracker(detections, clip.video, association, linking)
    return baseline_tracker(detections, clip.video, linking)


def filter_clip(model: Model, clip: Clip) -> BoxTable:
    """Learned tracks have the last word: a box on one takes its place and score from it, and a stray is marked down."""
    good = clip.rated.detections.without_embeddings()
    if model.settings.linking.linker != "learned" or model.settings.process.rating != "marked":
        return good
    tracks = track_clip(model, clip)
    strays = good[~np.isin(good.sources, tracks.sources)]
    return BoxTable.concatenate([tracks[tracks.sources >= 0], strays.replace(scores=STRAY_SHARE * strays.scores)])
