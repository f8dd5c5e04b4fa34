"""The commands that work through sequences and leave files."""

import collections
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from stpp_jax.checkpoints.model import Model
from stpp_jax.commands.records import Record, fingerprint_of
from stpp_jax.inputs import can_see
from stpp_jax.offline import filter_table, track_table
from stpp_jax.tracker import track_online
from tracking.errors import InputError, describe
from tracking.geometry.positions import ground_positions, on_the_ground
from tracking.io.calibration import check_calibration, find_calibration, read_calibration
from tracking.io.cvat import write_archive
from tracking.io.footage import VIDEO_SUFFIXES, Pictures, own_times
from tracking.io.results import has_several_classes, write_boxes, write_csv, write_summary
from tracking.io.sequences import DETECTIONS, GROUND_TRUTH, IMAGES, INFO, Sequence, write_sequence
from tracking.io.sources import Source
from tracking.io.submission import SUBMISSION, write_submission
from tracking.linking.tracklets import with_given_classes
from tracking.shortfall import warn_of_shortfall
from tracking.spacing import Spacing, usual_rate
from tracking.summary import summarise_tracks
from tracking.table import BoxTable, checked_video
from tracking.threads import in_parallel

FILM_SIDE = 1920


class TrackJob(NamedTuple):
    """What `stpp track` is asked for."""

    online: bool = False
    class_agnostic: bool = False
    world: bool = False
    calibration: Path | None = None  # in place of the one in each sequence's maps/
    every: int = 1  # n, if the detections' frame k is the video's frame k n
    csv: bool = False
    summary: bool = False
    cvat: bool = False
    annotate: bool = False
    zip: bool = False
    overwrite: bool = False
    shard: int = 0  # work on every `shard_count`-th sequence, from this one on
    shard_count: int = 1

    def outputs(self, output_dir: Path, name: str) -> list[Path]:
        asked = {".txt": True, ".csv": self.csv, ".summary.csv": self.summary}
        asked |= {".cvat.zip": self.cvat, ".mp4": self.annotate}
        return [output_dir / f"{name}{suffix}" for suffix, wanted in asked.items() if wanted]


def track_sources(model: Model, sources: list[Source], output_dir: Path, job: TrackJob) -> None:
    """Writes <sequence>.txt for each source, and whatever else the job asks for. A batch that broke off resumes."""
    _check_job(job, sources, output_dir)
    share = sources[job.shard :: job.shard_count]
    records = {source.name: Record(output_dir, source, job.outputs(output_dir, source.name)) for source in share}

    def work(source: Source) -> None:
        record = records[source.name]
        if not job.overwrite:
            record.refuse_another_clip()
        sequence = _calibrated(source, job.calibration) if job.world or job.calibration else source.read()
        footage = sequence.frames.path if sequence.frames else source.footage
        fingerprint = fingerprint_of(sequence, footage, _recipe(model, job, source))
        if record.is_done(fingerprint):
            warnings.warn(f"{source.name}: skipped, since an unfinished run has already tracked it", stacklevel=1)
            return
        seconds = own_times(footage, sequence.video, job.every) if footage else None
        tracks = tracks_of(model, sequence, seconds, job)
        warn_of_shortfall(source.name, sequence.detections, tracks, model.settings.association.start_score)
        record.begin()
        _write_outputs(output_dir, source.name, sequence, tracks, seconds, job)
        record.mark_done(fingerprint)
        if source.detected:
            tqdm.write(f"{', '.join(map(str, record.outputs))}: {_census(tracks, sequence.names)}")

    work_through(share, work)
    if job.zip:
        write_submission(output_dir, list(records))
    for record in records.values():
        record.close()


def _check_job(job: TrackJob, sources: list[Source], output_dir: Path) -> None:
    if job.shard >= job.shard_count:
        raise InputError(f"shard must be below shard_count, which is {job.shard_count}")
    if job.zip and job.shard_count > 1:
        raise InputError("--zip needs all the sequences, so it cannot go with --shard_count")
    if job.cvat and job.every > 1:
        raise InputError("--cvat needs detections on the video's own frame numbers, so it cannot go with --every")
    outputs = [path for source in sources for path in job.outputs(output_dir, source.name)]
    protect(sources, outputs + [output_dir / SUBMISSION] * job.zip, job.calibration)


def _census(tracks: BoxTable, names: dict[int, str]) -> str:
    """Such as "12 tracks (9 person, 3 car)"."""
    classes = tracks.classes[np.unique(tracks.ids, return_index=True)[1]].tolist()
    kinds = ", ".join(f"{n:,} {names.get(k, f'of class {k}')}" for k, n in collections.Counter(classes).most_common())
    return f"{len(classes):,} track{'s' * (len(classes) != 1)}" + f" ({kinds})" * bool(kinds)


def _recipe(model: Model, job: TrackJob, source: Source) -> str:
    """All that shapes a clip's outputs, besides its detections and its footage."""
    calibrated = job.world or job.calibration
    calibration = (job.calibration or find_calibration(source.folder)).read_bytes() if calibrated else None
    asked = job._replace(zip=False, overwrite=False, shard=0, shard_count=1)
    return repr((model.digest, model.filter, model.settings.flat(), asked, calibration))


def tracks_of(model: Model, sequence: Sequence, seconds: np.ndarray | None, job: TrackJob) -> BoxTable:
    """`seconds` has each frame's time, where they are uneven."""
    detections, video, pictures = sequence.detections, sequence.video, _pictures_of(sequence, model)
    detections = detections.replace(classes=0 * detections.classes) if job.class_agnostic else detections
    if job.online:
        tracks = track_online(model, detections, video, pictures, seconds)
    elif seconds is None or len(seconds) < 2:
        tracks = track_table(model, detections, video, pictures)
    else:
        fps = usual_rate(seconds)
        spacing = Spacing.of(seconds, fps)
        steady = checked_video(video[:2], fps, spacing.length)._replace(ground=video.ground)
        pictures = pictures and spacing.pictures(pictures)
        tracks = spacing.gathered(track_table(model, spacing.spread(detections), steady, pictures))
    tracks = with_given_classes(tracks, sequence.detections) if job.class_agnostic else tracks
    return tracks[on_the_ground(tracks, video.ground)] if video.ground else tracks


def _write_outputs(
    output_dir: Path, name: str, sequence: Sequence, tracks: BoxTable, seconds: np.ndarray | None, job: TrackJob
) -> None:
    video, first_frame, positions = sequence.video, sequence.first_frame, None
    if ground := video.ground:
        positions = ground_positions(tracks, ground, video.fps, causal=job.online)
    write_boxes(output_dir / f"{name}.txt", tracks, first_frame, positions, has_several_classes(sequence.detections))
    skipped = (job.every - 1) / job.every  # of a step, before the first frame that the detector saw
    clock = (np.arange(video.length) + skipped) / video.fps if seconds is None else seconds
    if job.csv:
        write_csv(output_dir / f"{name}.csv", tracks, first_frame, clock[tracks.frames], positions, sequence.names)
    if job.summary:
        summary = summarise_tracks(tracks, clock[tracks.frames], positions)
        write_summary(output_dir / f"{name}.summary.csv", summary, sequence.names)
    if job.cvat:
        path = output_dir / f"{name}.cvat.zip"
        if labels := write_archive(path, tracks, sequence.names):
            tqdm.write(f"{path}: the CVAT task needs the labels {', '.join(labels)}")
    if job.annotate:
        from stpp_jax.commands.films import film

        film(output_dir / f"{name}.mp4", sequence, tracks, FILM_SIDE, seconds=seconds)


def filter_sources(model: Model, sources: list[Source], output_dir: Path, overwrite: bool = False) -> None:
    """Writes each source as a sequence with cleaned detections."""
    targets = [output_dir / source.name for source in sources]
    protect(sources, [target / name for target in targets for name in (DETECTIONS, INFO)])
    for target in targets:
        if (target / DETECTIONS).exists() and ((target / GROUND_TRUTH).exists() or (target / IMAGES).exists()):
            raise InputError(
                f"{target} is a data set's own sequence, whose detections would be lost: choose another folder"
            )

    def work(source: Source) -> None:
        target = output_dir / source.name
        record = Record(target, source, [target / DETECTIONS])
        if not overwrite:
            record.refuse_another_clip()
        sequence = source.read()
        cleaned = filter_table(model, sequence.detections, sequence.video, _pictures_of(sequence, model))
        warn_of_shortfall(source.name, sequence.detections, cleaned, model.settings.association.start_score)
        record.begin()
        write_sequence(target, sequence._replace(detections=cleaned))

    work_through(sources, work)


def _calibrated(source: Source, path: Path | None) -> Sequence:
    """The sequence with its ground, and with only the detections that stand on it."""
    sequence, path = source.read(), path or find_calibration(source.folder)
    ground, detections = read_calibration(path, sequence.video[:2]), sequence.detections
    check_calibration(ground, detections, path)
    standing = on_the_ground(detections, ground)
    if not standing.all():
        warnings.warn(f"{source.name}: leaving out {(~standing).sum():,} boxes above the horizon", stacklevel=1)
    return sequence._replace(video=sequence.video._replace(ground=ground), detections=detections[standing])


def _pictures_of(sequence: Sequence, model: Model) -> Pictures | None:
    """A reader that shows its progress, if the sequence has frames and the model has a use for them."""
    if not (frames := sequence.frames) or not can_see(model):
        return None

    def read(numbers: Iterable[int]) -> Iterator[np.ndarray]:
        bar = tqdm(frames.read(numbers), sequence.name, frames.video.length, unit="frame", disable=None, leave=False)
        return iter(bar)

    return read


def protect(sources: list[Source], outputs: list[Path], *others: Path | None) -> None:
    """Refuses outputs that would replace an input, or be taken for one, or for each other."""
    if shared := [path for path, count in collections.Counter(outputs).items() if count > 1]:
        raise InputError(f"two clips of the same name would both be written to {shared[0]}: rename one")
    inputs = {path.resolve() for path in (*others, *(path for source in sources for path in source.inputs)) if path}
    if clashes := [path for path in outputs if {path.resolve(), path.resolve().parent} & inputs]:
        raise InputError(f"the output {clashes[0]} would overwrite the input: choose another output folder")
    homes = {source.folder.resolve() for source in sources if (source.folder / DETECTIONS).exists()}
    if films := [path for path in outputs if path.suffix in VIDEO_SUFFIXES and path.resolve().parent in homes]:
        raise InputError(f"{films[0]} would pass for the sequence's own video: choose another output folder")


def work_through(sources: list[Source], work: Callable[[Source], None]) -> None:
    """A bad sequence does not stop the others. The last one's error is raised once they are done."""

    def attempt(source: Source) -> str | None:
        try:
            work(source)
        except (InputError, OSError) as error:
            return describe(error)
        finally:
            bar.update()
        return None

    with tqdm(total=len(sources), unit="sequence", disable=None if sources[1:] else True, leave=False) as bar:
        errors = list(dict.fromkeys(error for error in in_parallel(attempt, sources) if error))
    for error in errors[:-1]:
        print(f"stpp: {error}", file=sys.stderr)
    if errors:
        raise InputError(errors[-1])
