"""The archive of results that MOTChallenge's server takes."""

import re
import warnings
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from tracking.io.atomic import replacing

SUBMISSION = "submission.zip"
CLASS_COLUMN = re.compile(rb",[0-9]+(?=,-1,-1\r?$)", re.MULTILINE)
# The server wants a benchmark's training and test sequences together.
SEQUENCES = {
    "MOT15": [
        *(f"ADL-Rundle-{number}" for number in (1, 3, 6, 8)),
        "AVG-TownCentre",
        *(f"ETH-{place}" for place in ("Bahnhof", "Crossing", "Jelmoli", "Linthescher", "Pedcross2", "Sunnyday")),
        *(f"KITTI-{number}" for number in (13, 16, 17, 19)),
        *(f"PETS09-S2L{number}" for number in (1, 2)),
        *(f"TUD-{place}" for place in ("Campus", "Crossing", "Stadtmitte")),
        *(f"Venice-{number}" for number in (1, 2)),
    ],
    "MOT16": [f"MOT16-{number:02d}" for number in range(1, 15)],
    "MOT17": [f"MOT17-{number:02d}-{detector}" for number in range(1, 15) for detector in ("DPM", "FRCNN", "SDP")],
    "MOT20": [f"MOT20-{number:02d}" for number in range(1, 9)],
}


def write_submission(folder: Path, names: list[str]) -> None:
    """Packs these results, and any others of their benchmark in the folder. The server refuses classes, so they go."""
    path, packed = folder / SUBMISSION, set(names)
    for benchmark, wanted in SEQUENCES.items():
        if set(wanted).isdisjoint(names):
            continue
        present = {name for name in wanted if (folder / f"{name}.txt").is_file()}
        if earlier := present - packed:
            warnings.warn(f"{path} also holds {len(earlier)} of {benchmark}'s results from earlier runs", stacklevel=1)
        if missing := [name for name in wanted if name not in present]:
            warnings.warn(
                f"{path} lacks {len(missing)} of the {len(wanted)} results that {benchmark}'s server asks for. "
                f"Track these into the same folder, with --zip: {', '.join(missing)}",
                stacklevel=1,
            )
        packed |= present
    with replacing(path) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED) as archive:
        for name in sorted(packed):
            archive.writestr(f"{name}.txt", CLASS_COLUMN.sub(b",-1", (folder / f"{name}.txt").read_bytes()))
