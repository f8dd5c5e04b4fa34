"""The way to JAX's devices. This module loads without JAX."""

import functools
import os
from typing import Any

from tracking.errors import InputError


def device_called(platform: str | None) -> Any:
    """The first of this process's devices on a platform such as "gpu", or on that of JAX's choice."""
    claim_jax()
    import jax

    try:
        return jax.local_devices(backend=platform)[0]
    except RuntimeError as error:
        raise InputError(f"JAX cannot use the device {platform!r}: {error}") from None


def claim_jax() -> None:
    """Comes before any of JAX's work. Its threads do not survive a fork, so that work would wait for ever."""
    if _first_user() != os.getpid():
        raise InputError(
            "this process was forked after JAX had started, and JAX would hang in it: start the workers by "
            "multiprocessing.get_context('spawn'), or fork them first"
        )


@functools.cache
def _first_user() -> int:
    return os.getpid()
