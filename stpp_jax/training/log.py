"""A part's training curves: metrics.jsonl, with a JSON object a line, and the same for TensorBoard."""

import json
import time
from pathlib import Path

import jax
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.record_writer import RecordWriter

from tracking.io.atomic import replacing, write_text


class Log:
    """Rows from after the save that a run resumes from are dropped."""

    def __init__(self, folder: Path, last_step: int) -> None:
        self.path = folder / "metrics.jsonl"
        rows = map(json.loads, self.path.read_text().splitlines() if self.path.exists() else [])
        self.rows = [row for row in rows if row["step"] <= last_step]

    def add(self, row: dict[str, float]) -> None:
        self.rows.append(row | {"time": round(time.time(), 3)})
        if jax.process_index() > 0:
            return
        write_text(self.path, "".join(json.dumps(row) + "\n" for row in self.rows))
        with replacing(self.path.with_name("events.out.tfevents.0")) as scratch:
            writer = RecordWriter(str(scratch))
            for row in self.rows:
                values = [
                    Summary.Value(tag=name, simple_value=row[name]) for name in sorted(row.keys() - {"step", "time"})
                ]
                writer.write(
                    Event(wall_time=row["time"], step=row["step"], summary=Summary(value=values)).SerializeToString()
                )
            writer.close()
