import os
import subprocess
import sys

import pytest

PROGRAM = """
import numpy as np
from tracking.scores import unrated_chances as function
print(function(np.array([0.25]))[0], len(function.stats.cache_hits))
"""


def run(cache):
    """The result, and whether the code came from the cache."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        env=environment | {"XDG_CACHE_HOME": str(cache)},
        capture_output=True,
        text=True,
    )
    assert not done.stderr
    return done.stdout.split()


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file") == ["0.5", "0"]


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_an_emptied_cache_file_is_made_anew(tmp_path, suffix):
    run(tmp_path)
    (path,) = tmp_path.rglob(f"*{suffix}")
    path.write_bytes(b"")
    assert [run(tmp_path), run(tmp_path)] == [["0.5", "0"], ["0.5", "1"]]
