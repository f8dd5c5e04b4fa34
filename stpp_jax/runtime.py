"""Setting JAX up. It is imported late here, because not every command needs it."""

import os
import sys
from pathlib import Path
from typing import Any

from stpp_jax.checkpoints.model import Model
from stpp_jax.devices import device_called
from tracking.caches import user_cache, writable
from tracking.errors import InputError


def cache_compiled_code() -> None:
    """Keeps XLA's programs in the user's cache folder, unless the user has chosen a place for them."""
    folder = writable(user_cache() / "xla")
    options = {"jax_compilation_cache_dir": str(folder), "jax_persistent_cache_min_compile_time_secs": 0}
    if "jax" not in sys.modules:
        for name, value in options.items():
            os.environ.setdefault(name.upper(), str(value))
        return
    import jax  # this waits, if another thread is halfway through importing it

    if not jax.config.values["jax_compilation_cache_dir"]:
        for name, value in options.items():
            jax.config.update(name, value)


def prepare_jax() -> None:
    """JAX would claim most of a GPU's memory as it starts, and the user's detector needs it."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    cache_compiled_code()


def open_model(checkpoint: str | Path | Model, options: dict[str, Any], device: str | None = "cpu") -> Model:
    """The model that a caller of the Python interface asks for."""
    from stpp_jax.checkpoints.store import load

    prepare_jax()
    if device not in (None, "cpu"):
        device_called(device)  # weights that need no JAX would never find out that it is missing
    return (checkpoint if isinstance(checkpoint, Model) else load(checkpoint)).changed(**options).using(device=device)


def share_cores(batch_size: int) -> None:
    """Presents the CPU's cores as devices for training, since XLA leaves the small operations of a step to one core.

    This must come before any other use of JAX. A count that the user has set stands.
    """
    import jax

    if jax.config.values["jax_num_cpu_devices"] < 0 and "device_count" not in os.environ.get("XLA_FLAGS", ""):
        counts = (count for count in (4, 2, 1) if count <= (os.cpu_count() or 1) and batch_size % count == 0)
        jax.config.update("jax_num_cpu_devices", next(counts))


def join_hosts(coordinator: str, process_count: int | None, process_id: int | None) -> None:
    """Joins a training run over several hosts. This must come before any other use of JAX."""
    import jax

    try:
        jax.distributed.initialize(None if coordinator == "auto" else coordinator, process_count, process_id)
    except ValueError as error:
        raise InputError(
            f"cannot join the hosts, so give --coordinator, --process_count and --process_id: {error}"
        ) from None
