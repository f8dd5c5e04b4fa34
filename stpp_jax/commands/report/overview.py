"""The report's tables and plots, over all its sequences."""

from collections import Counter
from typing import Any, NamedTuple, Self

import numpy as np

from stpp_jax.commands.report.sections import Section
from tracking.metrics.benchmark import Tally, tally_scored
from tracking.metrics.classes import Scored, class_tallies
from tracking.metrics.evaluation import Table, summarise
from tracking.metrics.mistakes import FALSE_CAUSES, MISS_CAUSES, SWITCH_CAUSES
from tracking.metrics.precision import average_precision, precision_recall, reliability

BEST_SCORES = {"HOTA": max, "MOTA": max, "IDF1": max, "DetA": max, "AssA": max, "FP": min, "FN": min, "IDSW": min}
CAUSES = {
    "miss": ("Missed boxes (FN)", MISS_CAUSES),
    "false": ("False boxes (FP)", FALSE_CAUSES),
    "switch": ("Switches (IDSW)", SWITCH_CAUSES),
}
CURVE_POINTS = 200
RATING_BINS = 10


class Summary(NamedTuple):
    """What the overview keeps of a section. The lists have an entry for each result, or none without ground truth."""

    counts: list[dict[str, float]]
    scored: list[Scored]
    tallies: list[Tally]
    causes: list[Counter[tuple[str, str]]]  # by kind and cause
    ratings: np.ndarray  # (n, 3) of the rated detections: whether one is noisy or NaN, that chance, and its own score

    @classmethod
    def of(cls, section: Section) -> Self:
        ratings = np.column_stack([section.is_noisy, *section.noise])
        summary = cls([], [], [], [], ratings[np.isfinite(section.noise.chances)])
        for tracks, matched, mistakes in section.results:
            count, seconds = len(np.unique(tracks.ids)), len(tracks) / section.sequence.video.fps
            summary.counts.append({"Tracks": count, "Boxes": len(tracks), "Seconds a track": seconds / max(count, 1)})
            if matched and section.truth:
                summary.scored.append(Scored(matched.tracks, matched.truth, section.truth.names))
                summary.tallies.append(tally_scored(matched.tracks, matched.truth))
                summary.causes.append(causes := Counter[tuple[str, str]]())
                for mistake in mistakes:
                    causes.update({(mistake.kind, cause): errors for cause, errors in mistake.causes.items()})
        return summary


class Cell(NamedTuple):
    text: str
    is_better: bool  # than the other result's


def tables_of(summaries: dict[str, Summary], results: range) -> dict[str, Any]:
    """The counts, and if any sequence has ground truth the scores and a table of causes for each kind of error."""
    counts = [{name: each.counts[k] for name, each in summaries.items()} for k in results]
    tables = {"counts": _side_by_side(counts, dict.fromkeys(next(iter(counts[0].values())))), "scores": None}
    if judged := {name: each for name, each in summaries.items() if each.tallies}:
        tables["scores"] = _side_by_side([_scores(judged, k) for k in results], BEST_SCORES)
        totals = [sum((each.causes[k] for each in judged.values()), Counter()) for k in results]
        tables["causes"] = {kind: _causes(totals, kind) for kind in CAUSES}
    return tables


def _scores(summaries: dict[str, Summary], result: int) -> Table:
    tallies = {name: each.tallies[result] for name, each in summaries.items()}
    return summarise(tallies, class_tallies([each.scored[result] for each in summaries.values()]))


def _causes(totals: list[Counter], kind: str) -> dict[str, Any]:
    title, causes = CAUSES[kind]
    tables: list[Table] = [{cause: {title: total[kind, cause]} for cause in causes} for total in totals]
    return _side_by_side(tables, {title: min})


def _side_by_side(tables: list[Table], columns: dict[str, Any]) -> dict[str, Any]:
    """For each row and column, a cell from each table. A column names the function that picks the better, or None."""

    def cells(row: str, column: str) -> list[Cell]:
        values, pick = [round(table[row][column], 1) for table in tables], columns[column]
        best = pick(values) if pick and len(set(values)) > 1 else None
        return [Cell(f"{value:,}", value == best) for value in values]

    return {"columns": list(columns), "rows": {row: [cells(row, column) for column in columns] for row in tables[0]}}


def plots_of(summaries: list[Summary]) -> dict[str, Any]:
    """Of the ratings. Points are x and y from 0 to 1."""
    ratings = np.concatenate([each.ratings for each in summaries])
    histogram = np.histogram(ratings[:, 1], RATING_BINS, (0, 1))[0] / len(ratings) if len(ratings) else []
    noisy, chances, levels = ratings[np.isfinite(ratings[:, 0])].T
    curves = []
    for name, ranks in (("The point process", chances), ("The detector's score", -levels)) if noisy.any() else ():
        precision, recall = precision_recall(noisy, ranks)
        rows = np.unique(np.searchsorted(recall, np.linspace(0, 1, CURVE_POINTS)).clip(max=len(recall) - 1))
        curves.append((name, average_precision(noisy, ranks), np.column_stack([recall, precision])[rows].tolist()))
    calibration = reliability(noisy, chances, RATING_BINS).tolist() if len(noisy) else []
    return {"histogram": list(histogram), "curves": curves, "calibration": calibration}
