"""Using every core for work that Numba and XLA do without the interpreter's lock."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_THREADS = 4  # the Python between the compiled calls leaves no room for more


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
        return list(pool.map(function, items))


def ahead(items: Iterator[Item], count: int = 4) -> Iterator[Item]:
    """The same items, none of which is None, worked out `count` ahead in another thread."""
    with ThreadPoolExecutor(1) as pool:
        upcoming = collections.deque(pool.submit(next, items, None) for _ in range(count))
        while (item := upcoming.popleft().result()) is not None:
            upcoming.append(pool.submit(next, items, None))
            yield item
