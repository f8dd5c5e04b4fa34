"""A part's training curves: metrics.jsonl, with a JSON object a line, and the same for TensorBoard."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
from tensorboardX import SummaryWriter

from tracking.io.atomic import write_text


@contextlib.contextmanager
def logging_to(folder: Path, last_step: int) -> Iterator[Callable[[int, dict[str, float]], None]]:
    """Yields a function of a step and its figures. Rows from after the save that a run resumes from are dropped."""
    path, writes = folder / "metrics.jsonl", jax.process_index() == 0
    rows = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    kept = [row for row in rows if row["step"] <= last_step]

    def add(step: int, figures: dict[str, float]) -> None:
        kept.append({"step": step} | figures | {"time": round(time.time(), 3)})
        if writes:
            write_text(path, "".join(json.dumps(row) + "\n" for row in kept))
        for name, value in figures.items():
            writer.add_scalar(name, value, step)

    with SummaryWriter(str(folder), purge_step=last_step + 1, write_to_disk=writes) as writer:
        yield add
