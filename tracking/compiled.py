"""How hot loops are compiled: by Numba, cached for each user, with NumPy's rules for division by zero."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from tracking.caches import user_cache

Record = Any  # one element of a structured array
Function = TypeVar("Function", bound=Callable)
# Of fast maths, only the flags that do not assume finite numbers. Leaving out a wrapper saves compiling it.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"arcp", "contract", "nsz"}, "no_cfunc_wrapper": True}
CONSTANTS = ("compiled.py", "limits.py", "state.py")  # these shape compiled code without compiling any


@functools.cache
def _version() -> str:
    """A digest of all the source that ends up in compiled code."""
    sources = {path: path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))}
    used = (text for path, text in sources.items() if b"tracking.compiled" in text or path.name in CONSTANTS)
    return hashlib.sha256(b"".join(used)).hexdigest()[:16]


def compiled(function: Function) -> Function:
    """Compiles on first use, and caches the result.

    Numba notices a change to a function's own file only, and would go on running an old copy of what it calls from
    other files. So each version of the source gets a cache folder of its own.
    """
    config = vars(numba.config)
    chosen = config["CACHE_DIR"]
    config["CACHE_DIR"] = str(Path(chosen or user_cache() / "numba") / _version())
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **OPTIONS)(function))
    finally:
        config["CACHE_DIR"] = chosen


def inlined(function: Function) -> Function:
    """For helpers inside inner loops, where a call would cost more than the work. Python cannot call them."""
    options: dict[str, Any] = OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))
