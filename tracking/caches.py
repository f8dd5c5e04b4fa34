"""Where compiled code is kept between runs."""

import atexit
import functools
import os
import shutil
import tempfile
from pathlib import Path


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stpp"


@functools.cache
def writable(folder: Path) -> Path:
    """The folder, or where that cannot be written, as in many containers, a copy that lasts as long as the process."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        copy = Path(tempfile.mkdtemp(prefix="stpp-"))
        atexit.register(shutil.rmtree, copy, ignore_errors=True)
        for path in filter(Path.is_file, folder.rglob("*")) if os.access(folder, os.R_OK | os.X_OK) else ():
            target = copy / path.relative_to(folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        return copy
    return folder
