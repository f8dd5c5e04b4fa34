"""The report: one page that needs no network, and a video for each sequence."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.commands.report.sections import Section, section_of
from stpp_jax.commands.track import protect, work_through
from tracking.io.annotations import Annotation, annotations_of, in_sequence
from tracking.io.atomic import write_text
from tracking.io.drawing import colour_of
from tracking.io.sequences import name_of
from tracking.io.sources import Source
from tracking.metrics.classes import class_tallies
from tracking.metrics.evaluation import Table, result_files, summarise
from tracking.metrics.precision import average_precision, precision_recall, reliability

PAGE = "index.html"
SCORES = ("HOTA", "MOTA", "IDF1", "FP", "FN", "IDSW")
CURVE_POINTS = 200


def write_report(
    model: Model,
    sources: list[Source],
    result_dirs: list[Path],
    output_dir: Path,
    benchmark: str | None = None,
    labels: Path | None = None,
) -> None:
    """The videos and timelines show the first of the result sets. A bad sequence is left out, and then reported."""
    names, sections = [source.name for source in sources], dict[str, Section]()
    results = [dict(zip(names, result_files(folder, names), strict=True)) for folder in result_dirs]
    films = {name: output_dir / f"sequence-{number}.webm" for number, name in enumerate(names, 1)}
    protect(sources, list(films.values()))
    annotations = annotations_of(names, labels) if labels else _beside(sources)

    def work(source: Source) -> None:
        paths = [files[source.name] for files in results]
        annotation = annotations.get(source.name)
        sections[source.name] = section_of(model, source.read(), annotation, paths, benchmark, films[source.name])

    try:
        work_through(sources, work)
    finally:
        if done := [sections[name] for name in names if name in sections]:
            missing = [name for name in names if name not in sections]
            write_text(output_dir / PAGE, _page(done, list(map(name_of, result_dirs)), missing, model))


def _beside(sources: list[Source]) -> dict[str, Annotation]:
    """The labels of the sources whose folders have any."""
    annotations = {source.name: in_sequence(source.folder) for source in sources}
    return {name: annotation for name, annotation in annotations.items() if annotation.path.is_file()}


def _page(sections: list[Section], labels: list[str], missing: list[str], model: Model) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    pages.filters["colour"] = lambda identity: "#" + bytes(colour_of(identity)[::-1]).hex()
    judged, sets = [section for section in sections if section.tallies], range(len(labels))
    scores = [_scores(judged, k) for k in sets if judged]
    counts = [{section.name: section.counts[k] for section in sections} for k in sets]
    chances = np.concatenate([section.chances for section in sections])
    return pages.get_template("page.html").render(
        labels=labels,
        missing=missing,
        sections=sections,
        scores=scores and _side_by_side(scores, SCORES),
        counts=_side_by_side(counts, tuple(sections[0].counts[0])),
        histogram=np.histogram(chances, 10, (0, 1))[0] / len(chances) if len(chances) else [],
        learned=[section.name for section in sections if section.name in model.sequences],
        **_plots(np.concatenate([section.verdicts for section in sections])),
    )


def _scores(sections: list[Section], result_set: int) -> Table:
    tallies = {section.name: section.tallies[result_set] for section in sections}
    return summarise(tallies, class_tallies([section.scored[result_set] for section in sections]))


def _side_by_side(tables: list[Table], columns: tuple[str, ...]) -> dict[str, Any]:
    """For each row and column, the value of each table as text."""

    def text(value: float) -> str:
        return f"{value:,}" if isinstance(value, int) else f"{value:.1f}"

    rows = {row: [[text(table[row][column]) for table in tables] for column in columns] for row in tables[0]}
    return {"columns": columns, "rows": rows}


def _plots(verdicts: np.ndarray) -> dict[str, Any]:
    """Points are x and y from 0 to 1."""
    noisy, chances, scores = verdicts.T
    curves = []
    for name, ratings in (("The filter", chances), ("The detector's score", -scores)) if noisy.any() else ():
        precision, recall = precision_recall(noisy, ratings)
        rows = np.unique(np.searchsorted(recall, np.linspace(0, 1, CURVE_POINTS)).clip(max=len(recall) - 1))
        curves.append((name, average_precision(noisy, ratings), np.column_stack([recall, precision])[rows].tolist()))
    return {"curves": curves, "calibration": reliability(noisy, chances).tolist() if len(noisy) else []}
