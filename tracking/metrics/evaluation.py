"""Scoring a folder of result files, and setting the figures out as a table."""

import re
from collections.abc import Iterable
from pathlib import Path

from tracking.errors import InputError
from tracking.io.sequences import GROUND_TRUTH, find_sequences, name_of, read_video_info
from tracking.io.truth import read_ground_truth, read_positions, read_tracks
from tracking.limits import MAX_FRAMES
from tracking.metrics.benchmark import Tally, figures, ground_tally, tally

Table = dict[str, dict[str, float]]
OVERALL = "ALL"


def evaluate(data_dir: Path, results_dir: Path, benchmark: str = "MOT17", world: bool = False) -> Table:
    """The figures of each sequence, of each detector, and of ALL. Every sequence must have its result file."""
    folders = find_sequences(data_dir, GROUND_TRUTH)
    tallies = {}
    for folder, path in zip(folders, result_files(results_dir, list(map(name_of, folders))), strict=True):
        length = video.length if (video := read_video_info(folder)) else MAX_FRAMES
        truth, first_frame = read_ground_truth(folder / GROUND_TRUTH, length)
        tracks = read_tracks(path, first_frame, length)
        if world:
            tallies[name_of(folder)] = ground_tally(tracks, truth, *map(read_positions, (path, folder / GROUND_TRUTH)))
        else:
            tallies[name_of(folder)] = tally(tracks, truth, benchmark)
    return summarise(tallies)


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


def summarise(tallies: dict[str, Tally]) -> Table:
    groups = {name: [name] for name in tallies} | detector_groups(tallies) | {OVERALL: list(tallies)}
    return {label: figures([tallies[name] for name in names]) for label, names in groups.items()}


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
