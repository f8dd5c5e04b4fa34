"""Output that appears whole or not at all."""

import contextlib
import functools
import hashlib
import os
import platform
import re
import time
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path

HOST = f"{zlib.crc32(platform.node().encode()):08x}"
SCRATCH = re.compile(r"\.(?:(?P<host>[0-9a-f]{8})-(?P<process>[0-9]{1,9})-)?[0-9a-f]{32}\.part")
ABANDONED_AFTER = 24 * 3600  # seconds without a write, for a file whose process is on another host

_unfinished: set[Path] = set()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _sweep(path.parent.absolute())
    scratch = path.with_name(f".{HOST}-{os.getpid()}-{uuid.uuid4().hex}.part")
    _unfinished.add(scratch)
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):  # a full disk names no file
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)
        _unfinished.discard(scratch)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def digest_of(path: Path) -> str:
    """The SHA-256 of a file, which shows whether it is whole and the same."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def discard_unfinished() -> None:
    """For a process that is about to end without waiting for its threads."""
    for scratch in _unfinished.copy():
        with contextlib.suppress(OSError):
            scratch.unlink()


@functools.cache
def _sweep(folder: Path) -> None:
    """Deletes the scratch files that killed processes have left, once for each folder."""
    for path in folder.glob(".*.part"):
        with contextlib.suppress(OSError):
            if (owner := SCRATCH.fullmatch(path.name)) and _is_abandoned(path, owner):
                path.unlink()


def _is_abandoned(path: Path, owner: re.Match) -> bool:
    import psutil

    if owner["host"] != HOST:
        return time.time() - path.stat().st_mtime > ABANDONED_AFTER
    if (process := int(owner["process"])) == os.getpid():  # a container gives each run the same number
        return path.name not in {scratch.name for scratch in _unfinished.copy()}
    return not psutil.pid_exists(process)
