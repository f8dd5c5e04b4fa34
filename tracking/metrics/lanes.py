"""A timeline of identities: who was with whom, and when."""

from typing import NamedTuple, Self

import numpy as np

from tracking.table import BoxTable


class Runs(NamedTuple):
    """R stretches of consecutive frames, over each of which one identity has one partner. They go by identity."""

    order: np.ndarray  # (N,) the table's rows, run by run
    first: np.ndarray  # (R,) where each run starts in `order`
    sizes: np.ndarray  # (R,)

    @classmethod
    def of(cls, table: BoxTable, partners: np.ndarray) -> Self:
        order = np.argsort(table.ids, kind="stable")
        goes_on = (np.diff(table.frames[order]) == 1) & (np.diff(table.ids[order]) == 0)
        goes_on &= np.diff(partners[order]) == 0
        first = np.flatnonzero(np.append(len(table) > 0, ~goes_on))
        return cls(order, first, np.diff(first, append=len(table)))

    @property
    def first_rows(self) -> np.ndarray:
        return self.order[self.first]

    def total(self, values: np.ndarray) -> np.ndarray:
        """(R, ...) sums of (N, ...) values."""
        return np.add.reduceat(values[self.order], self.first)


def lanes(table: BoxTable, partners: np.ndarray) -> dict[int, list[list[int]]]:
    """For each identity, its runs as the first frame, the frame after the last, and the one of the (N,) `partners`."""
    runs, found = Runs.of(table, partners), dict[int, list[list[int]]]()
    rows = runs.first_rows
    spans = np.column_stack([table.frames[rows], table.frames[rows] + runs.sizes, partners[rows]])
    for identity, span in zip(table.ids[rows].tolist(), spans.tolist(), strict=True):
        found.setdefault(identity, []).append(span)
    return found
