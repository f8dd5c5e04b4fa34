"""The report: one page that needs no network, and a folder for each sequence."""

import os
import uuid
from pathlib import Path
from typing import Any

import jinja2

from stpp_jax.checkpoints import store
from stpp_jax.commands.report.overview import Summary, plots_of, tables_of
from stpp_jax.commands.report.sections import section_of
from stpp_jax.commands.report.viewer_files import FILMS, write_viewer_files
from stpp_jax.commands.track import protect, work_through
from tracking.io.annotations import Annotation, annotations_of, in_sequence
from tracking.io.atomic import write_text
from tracking.io.sources import Source
from tracking.metrics.evaluation import result_files

PAGE = "index.html"
WEB = Path(__file__).with_name("web")
STYLES = ("page", "viewer", "stage", "timeline")
# They go into the page as one module, since a page that was opened as a file may not import any.
SCRIPTS = ("dom", "sequence", "player", "noise", "boxes", "stage", "errors", "timeline", "viewer", "controls")


def write_report(
    checkpoint: str,
    sources: list[Source],
    result_dirs: list[Path],
    output_dir: Path,
    benchmark: str | None = None,
    labels: Path | None = None,
) -> None:
    """Of one or two sets of results. `checkpoint` rates the detections. A bad sequence is left out, and reported."""
    names, summaries = [source.name for source in sources], dict[str, Summary]()
    results = [dict(zip(names, result_files(folder, names), strict=True)) for folder in result_dirs]
    folders = {name: f"sequence-{number}" for number, name in enumerate(names, 1)}
    protect(sources, [output_dir / folder / film for folder in folders.values() for film in FILMS])
    annotations = annotations_of(names, labels) if labels else _beside(sources)
    model = store.load(checkpoint)

    def work(source: Source) -> None:
        paths = [files[source.name] for files in results]
        section = section_of(model, source.read(), annotations.get(source.name), paths, benchmark)
        write_viewer_files(output_dir / folders[source.name], section)
        summaries[source.name] = Summary.of(section)

    try:
        work_through(sources, work)
    finally:
        if done := {name: summaries[name] for name in names if name in summaries}:
            page = _render(
                labels=distinct_names(result_dirs),
                folders={name: folders[name] for name in done},
                missing=[name for name in names if name not in done],
                checkpoint=checkpoint,
                learned=[name for name in done if name in model.sequences],
                **tables_of(done, range(len(results))),
                **plots_of(list(done.values())),
            )
            write_text(output_dir / PAGE, page)


def _beside(sources: list[Source]) -> dict[str, Annotation]:
    """The labels of the sources whose folders have any."""
    annotations = {source.name: in_sequence(source.folder) for source in sources}
    return {name: annotation for name, annotation in annotations.items() if annotation.path.is_file()}


def distinct_names(folders: list[Path]) -> list[str]:
    """Each one's name, with as many of the folders above it as tell them apart."""
    paths = [Path(os.path.abspath(folder)).parts for folder in folders]  # noqa: PTH100 - a link keeps its own name
    depths = range(1, max(map(len, paths)) + 1)
    depth = next((depth for depth in depths if len({parts[-depth:] for parts in paths}) == len(paths)), 1)
    return [str(Path(*parts[-depth:])) for parts in paths]


def _render(**facts: Any) -> str:
    def joined(names: tuple[str, ...], suffix: str) -> str:
        return "\n".join((WEB / f"{name}.{suffix}").read_text(encoding="utf-8") for name in names)

    loader = jinja2.FileSystemLoader(WEB)
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    edition = uuid.uuid4().hex  # keeps a browser from showing the files of an earlier report in this folder
    styles, scripts = joined(STYLES, "css"), joined(SCRIPTS, "js")
    return pages.get_template("page.html").render(facts, styles=styles, scripts=scripts, edition=edition)
