"""What an output folder remembers of each result: which clip it came from, and whether a batch may resume past it."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from tracking.errors import InputError
from tracking.io.atomic import write_text
from tracking.io.sequences import Sequence
from tracking.io.sources import Source

RECORDS = ".stpp"


class Origin(NamedTuple):
    """The absolute paths of a clip's input."""

    detections: str
    footage: str  # empty unless the user has named it

    @classmethod
    def of(cls, source: Source) -> Self:
        return cls(str(source.inputs[0].resolve()), str(source.footage.resolve()) if source.footage else "")

    def rival(self, earlier: "Origin") -> str | None:
        """The earlier input, if that was another clip and is still there. The footage decides, where both have it."""
        filmed = self.footage and earlier.footage
        ours, theirs = (self.footage, earlier.footage) if filmed else (self.detections, earlier.detections)
        return theirs if ours != theirs and Path(theirs).exists() else None


class Record:
    """Of one source's outputs. Each has files of its own, so processes that share a folder never write the same one."""

    def __init__(self, output_dir: Path, source: Source, outputs: list[Path]) -> None:
        self.origin, self.outputs = Origin.of(source), outputs
        self.origin_file = output_dir / RECORDS / f"{source.name}.json"
        self.resume_file = output_dir / RECORDS / f"{source.name}.resume"  # there only until its batch has finished

    def refuse_another_clip(self) -> None:
        try:
            earlier = Origin(*map(str, Origin(**json.loads(self.origin_file.read_bytes()))))
        except (OSError, ValueError, TypeError):  # no record, or a damaged one
            return
        existing = [path for path in self.outputs if path.exists()]
        if existing and (rival := self.origin.rival(earlier)):
            raise InputError(
                f"{existing[0]} is the result of {rival}: choose another --output_dir, or pass --overwrite"
            )

    def is_done(self, fingerprint: str) -> bool:
        """Whether a batch that never finished has made these very outputs."""
        whole = all(path.exists() for path in (self.resume_file, *self.outputs))
        return whole and self.resume_file.read_bytes() == fingerprint.encode()

    def begin(self) -> None:
        """Before the first output is written."""
        self.close()
        write_text(self.origin_file, json.dumps(self.origin._asdict()) + "\n")

    def mark_done(self, fingerprint: str) -> None:
        """After the last."""
        write_text(self.resume_file, fingerprint)

    def close(self) -> None:
        """From here on, the clip is tracked afresh."""
        self.resume_file.unlink(missing_ok=True)


def fingerprint_of(sequence: Sequence, footage: Path | None, recipe: str) -> str:
    """It changes with the input as it was read, with the footage's size or time, and with the `recipe`."""
    table, video = sequence.detections, sequence.video
    files = sorted(footage.iterdir()) if footage and footage.is_dir() else [footage] if footage else []
    versions = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files if path.exists()]
    facts = recipe, video[:4], sequence.first_frame, sequence.names, bool(sequence.frames), versions
    digest = hashlib.sha256(repr(facts).encode())
    for column in (table.frames, table.boxes, table.scores, table.classes):
        digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()
