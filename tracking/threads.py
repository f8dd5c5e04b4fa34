"""Using every core for work that Numba and XLA do without the interpreter's lock."""

import collections
import contextlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_THREADS = 4  # the Python between the compiled calls leaves no room for more


@contextlib.contextmanager
def _pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """After Ctrl-C, it does not wait for the work that has begun."""
    pool, wait = ThreadPoolExecutor(threads), True
    try:
        yield pool
    except (KeyboardInterrupt, GeneratorExit):
        wait = False
        raise
    finally:
        pool.shutdown(wait, cancel_futures=True)


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order."""
    return list(as_they_come(function, items))


def as_they_come(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The same, and none of the results is held once it has been taken."""
    with _pool(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
        yield from pool.map(function, items)


def ahead(items: Iterator[Item], count: int = 4) -> Iterator[Item]:
    """The same items, none of which is None, worked out `count` ahead in another thread."""
    with _pool(1) as pool:
        upcoming = collections.deque(pool.submit(next, items, None) for _ in range(count))
        while (item := upcoming.popleft().result()) is not None:
            upcoming.append(pool.submit(next, items, None))
            yield item


def newest(items: Iterator[Item]) -> Iterator[Item]:
    """Takes the items in another thread as they come, and yields the latest whenever it is asked."""
    waiting: list[Item] = []
    changed, endings, closed = threading.Condition(), list[Exception | None](), threading.Event()

    def take() -> None:
        ending = None
        try:
            for item in items:
                if closed.is_set():
                    break
                with changed:
                    waiting[:] = [item]
                    changed.notify()
        except Exception as error:
            ending = error
        with changed:
            endings.append(ending)
            changed.notify()

    threading.Thread(target=take, daemon=True).start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: waiting or endings)
                if not waiting:
                    break
                item = waiting.pop()
            yield item
    finally:
        closed.set()
    if endings[0]:
        raise endings[0]
