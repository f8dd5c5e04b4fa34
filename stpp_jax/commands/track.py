"""The commands that work through sequences and leave files."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from tqdm import tqdm

from stpp_jax.checkpoints.model import Model
from stpp_jax.inputs import can_see
from stpp_jax.offline import filter_table, track_table
from stpp_jax.tracker import track_online
from tracking.errors import InputError, describe
from tracking.geometry.ground import feet
from tracking.geometry.positions import ground_positions, on_the_ground
from tracking.io.atomic import replacing
from tracking.io.calibration import check_calibration, find_calibration, read_calibration
from tracking.io.footage import VIDEO_SUFFIXES, Pictures
from tracking.io.results import write_boxes, write_csv
from tracking.io.sequences import DETECTIONS, GROUND_TRUTH, IMAGES, INFO, Sequence, write_sequence
from tracking.io.sources import Source
from tracking.linking.tracklets import with_given_classes
from tracking.threads import in_parallel

SUBMISSION = "submission.zip"
FILM_SIDE = 1920


class TrackJob(NamedTuple):
    """What `stpp track` is asked for."""

    online: bool = False
    class_agnostic: bool = False
    world: bool = False
    calibration: Path | None = None  # in place of the one in each sequence's maps/
    csv: bool = False
    annotate: bool = False
    zip: bool = False
    shard: int = 0  # work on every `shard_count`-th sequence, from this one on
    shard_count: int = 1


def track_sources(model: Model, sources: list[Source], output_dir: Path, job: TrackJob) -> None:
    """Writes <sequence>.txt for each source, and whatever else the job asks for."""
    if job.shard >= job.shard_count:
        raise InputError(f"shard must be below shard_count, which is {job.shard_count}")
    if job.zip and job.shard_count > 1:
        raise InputError("--zip needs all the sequences, so it cannot go with --shard_count")
    suffixes = [".txt"] + [".csv"] * job.csv + [".mp4"] * job.annotate
    outputs = [output_dir / f"{source.name}{suffix}" for source in sources for suffix in suffixes]
    protect(sources, outputs, job.calibration)

    work_through(sources[job.shard :: job.shard_count], lambda source: _track_source(model, source, output_dir, job))
    if job.zip:
        with replacing(output_dir / SUBMISSION) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED) as archive:
            for source in sources:
                archive.write(output_dir / f"{source.name}.txt", f"{source.name}.txt")


def _track_source(model: Model, source: Source, output_dir: Path, job: TrackJob) -> None:
    sequence = _calibrated(source, job.calibration) if job.world or job.calibration else source.read()
    video, first_frame, positions = sequence.video, sequence.first_frame, None
    track = track_online if job.online else track_table
    detections = sequence.detections
    detections = detections.replace(classes=0 * detections.classes) if job.class_agnostic else detections
    tracks = track(model, detections, video, _pictures_of(sequence, model))
    tracks = with_given_classes(tracks, sequence.detections) if job.class_agnostic else tracks
    if ground := video.ground:
        tracks = tracks[on_the_ground(tracks, ground)]
        positions = ground.positions(feet(tracks.boxes)) if job.online else ground_positions(tracks, ground, video.fps)
    write_boxes(output_dir / f"{source.name}.txt", tracks, first_frame, positions)
    if job.csv:
        write_csv(output_dir / f"{source.name}.csv", tracks, first_frame, video.fps, positions)
    if job.annotate:
        from stpp_jax.commands.films import film

        film(output_dir / f"{source.name}.mp4", sequence, tracks, FILM_SIDE)


def filter_sources(model: Model, sources: list[Source], output_dir: Path) -> None:
    """Writes each source as a sequence with cleaned detections."""
    targets = [output_dir / source.name for source in sources]
    protect(sources, [target / name for target in targets for name in (DETECTIONS, INFO)])
    for target in targets:
        if (target / DETECTIONS).exists() and ((target / GROUND_TRUTH).exists() or (target / IMAGES).exists()):
            raise InputError(
                f"{target} is a data set's own sequence, whose detections would be lost: choose another folder"
            )

    def work(source: Source) -> None:
        sequence = source.read()
        cleaned = filter_table(model, sequence.detections, sequence.video, _pictures_of(sequence, model))
        write_sequence(output_dir / source.name, sequence._replace(detections=cleaned))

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
    """Refuses outputs that would replace an input, or be taken for one."""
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
