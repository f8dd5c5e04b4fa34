"""How hot loops are compiled: by Numba, cached for each user, with NumPy's rules for division by zero."""

import contextlib
import functools
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from tracking.caches import user_cache, writable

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


class _Cache(FunctionCache):
    """Numba's cache of one function, which loads more quickly, and takes a damaged file for a missing one."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # all that loading needs of Numba's `refresh`, which imports for a third of a second
        try:
            return self._load_overload(signature, context)
        except (EOFError, pickle.UnpicklingError):
            self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk only costs the next run some time
            super().save_overload(signature, result)


def compiled(function: Function, **options: Any) -> Function:
    """Compiles on first use, and caches the result.

    Numba notices a change to a function's own file only, and would go on running an old copy of what it calls from
    other files. So each version of the source gets a cache folder of its own.
    """
    config, dispatcher = vars(numba.config), numba.njit(nogil=True, **OPTIONS | options)(function)
    chosen = config["CACHE_DIR"]
    config["CACHE_DIR"] = str(writable(Path(chosen or user_cache() / "numba") / _version()))
    try:
        dispatcher._cache = _Cache(function)
    finally:
        config["CACHE_DIR"] = chosen
    return cast(Function, dispatcher)


def vectorised(function: Function) -> Function:
    """Like `compiled`, but sums may be added up in any order, and so many terms at a time."""
    return compiled(function, fastmath=OPTIONS["fastmath"] | {"reassoc"})


def inlined(function: Function) -> Function:
    """For helpers inside inner loops, where a call would cost more than the work. Python cannot call them."""
    options: dict[str, Any] = OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def _borrowed(_: Any, kind: Any) -> tuple[Any, Callable]:
    """A function's own arguments, arrays or tuples of them, as views that take no part in reference counting.

    Numba counts with atomic instructions at every call and slice, which takes a tenth of a live step. The caller keeps
    the arguments alive, so the views are safe until the function returns. They must not be returned themselves.
    """

    def without_owner(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, numba.types.BaseTuple):
            kinds: Any = kind
            parts = [without_owner(context, builder, k, builder.extract_value(value, i)) for i, k in enumerate(kinds)]
            return context.make_tuple(builder, kind, parts)
        view = context.make_array(kind)(context, builder, value)
        view.meminfo, view.parent = view.meminfo.type(None), view.parent.type(None)
        return view._getvalue()

    return kind(kind), lambda context, builder, _, values: without_owner(context, builder, kind, values[0])


borrowed: Any = numba.extending.intrinsic(_borrowed)
