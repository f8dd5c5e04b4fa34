"""Scoring a folder of result files, and setting the figures out as a table."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path

from tracking.errors import InputError
from tracking.io import rules
from tracking.io.annotations import Annotation, find_annotations, in_sequence, paired
from tracking.io.sequences import GROUND_TRUTH, find_sequences
from tracking.io.truth import Truth, read_labels, read_positions, read_tracks
from tracking.metrics.benchmark import Tally, figures, ground_tally, scored, tally_scored
from tracking.metrics.classes import Scored, class_tallies
from tracking.metrics.unlabelled import unlabelled_classes, without_ignored
from tracking.table import BoxTable
from tracking.threads import in_parallel

Table = dict[str, dict[str, float]]
OVERALL = "ALL"


def evaluate(data_dir: Path, results_dir: Path, benchmark: str | None = None, world: bool = False) -> Table:
    """The figures of each sequence, detector and class, and of ALL. Every sequence must have its result file."""
    annotations = [in_sequence(folder) for folder in find_sequences(data_dir, GROUND_TRUTH)]
    return _evaluate(annotations, results_dir, benchmark, world)


def evaluate_labels(labels: Path, results_dir: Path, benchmark: str | None = None, world: bool = False) -> Table:
    """Likewise, for an archive from CVAT, a gt.txt, or a folder of them."""
    clips = sorted(path.stem for path in results_dir.glob("*.txt"))
    return _evaluate(paired(find_annotations(labels), clips), results_dir, benchmark, world)


def _evaluate(annotations: list[Annotation], results_dir: Path, benchmark: str | None, world: bool) -> Table:
    paths = result_files(results_dir, [each.name for each in annotations])
    names = [each.name for each in annotations]
    truths = in_parallel(lambda each: read_labels(each, benchmark), annotations)
    _check_one_rule(dict(zip(names, truths, strict=True)))

    def tracks_of(k: int) -> BoxTable:
        return read_tracks(paths[k], None if truths[k].follows_video else truths[k].first_frame, truths[k].length)

    def on_the_ground(k: int) -> Tally:
        tracks, true_file = tracks_of(k), annotations[k].files()[0]
        return ground_tally(tracks, truths[k].boxes, read_positions(paths[k]), read_positions(true_file))

    if world:
        return summarise({name: on_the_ground(k) for k, name in enumerate(names)})
    sequences = in_parallel(lambda k: _scored(tracks_of(k), truths[k], paths[k]), range(len(names)))
    tallies = in_parallel(lambda each: tally_scored(each.tracks, each.truth), sequences)
    return summarise(dict(zip(names, tallies, strict=True)), class_tallies(sequences))


def _scored(tracks: BoxTable, truth: Truth, path: Path) -> Scored:
    tracks = without_ignored(tracks, truth)
    if strays := unlabelled_classes(tracks, truth.boxes):
        listed = ", ".join(map(str, strays))
        warnings.warn(
            f"{path}: class {listed} seems unlabelled, and counts as false: track with --classes", stacklevel=1
        )
    return Scored(*scored(tracks, truth.boxes), truth.names)


def _check_one_rule(truths: dict[str, Truth]) -> None:
    """The rules differ only over boxes that column 7 does not count, so labels without any fit both."""
    own = [name for name, truth in truths.items() if truth.benchmark == rules.OWN]
    others = [name for name, truth in truths.items() if name not in own and not truth.boxes.scores.all()]
    if own and others:
        raise InputError(f"{own[0]} seems to have your own classes, and {others[0]} MOTChallenge's: {rules.CHOICE}")


def result_files(results_dir: Path, names: list[str]) -> list[Path]:
    """The result of each sequence. None may be missing."""
    if not results_dir.is_dir():
        raise InputError(f"the folder {results_dir} does not exist")
    if missing := [name for name in names if not (results_dir / f"{name}.txt").is_file()]:
        raise InputError(f"{results_dir} has no result for {', '.join(missing)}: expected {missing[0]}.txt")
    return [results_dir / f"{name}.txt" for name in names]


def detector_groups(names: Iterable[str]) -> dict[str, list[str]]:
    """Names such as MOT17-02-DPM, by their last part. This serves reports only: no result depends on a name."""
    groups: dict[str, list[str]] = {}
    for name in names:
        if found := re.fullmatch(r".+-\d+-([A-Za-z]\w*)", name):
            groups.setdefault(found[1], []).append(name)
    return groups


def summarise(tallies: dict[str, Tally], classes: dict[str, list[Tally]] | None = None) -> Table:
    groups = {name: [name] for name in tallies} | detector_groups(tallies)
    rows = {label: [tallies[name] for name in names] for label, names in groups.items()}
    rows |= {f"class {name}": some for name, some in (classes or {}).items()}
    return {label: figures(some) for label, some in (rows | {OVERALL: list(tallies.values())}).items()}


def format_table(table: Table, decimals: int = 2) -> str:
    """Aligned text, with a row for each entry and a column for each figure."""
    columns = list(dict.fromkeys(name for row in table.values() for name in row))
    cells = [["", *columns]]
    for label, row in table.items():
        values = (row.get(name, "") for name in columns)
        cells.append(
            [label, *(f"{value:.{decimals}f}" if isinstance(value, float) else str(value) for value in values)]
        )
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells)
