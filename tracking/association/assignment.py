"""Maximum-weight matching on a sparse bipartite graph, by shortest augmenting paths.

SciPy's solvers cannot be called from compiled code, and a crowd's dense cost matrix is almost all zeros.
"""

import numpy as np

from tracking.compiled import compiled


@compiled
def assign(pairs: np.ndarray, gains: np.ndarray, row_count: int, column_count: int) -> np.ndarray:
    """Chooses the pairs with the largest total gain that use no row or column twice.

    Args:
        pairs: (P, 2) row and column of each candidate, in order of row.
        gains: (P,). A pair whose gain is not positive is never chosen.

    Returns:
        (row_count,): the index into `pairs` that each row takes, or -1.
    """
    starts = np.zeros(row_count + 1, np.int64)
    for edge in range(len(pairs)):
        starts[pairs[edge, 0] + 1] += 1
    for row in range(row_count):
        starts[row + 1] += starts[row]
    chosen, owner = np.full(row_count, -1), np.full(column_count, -1)
    # The dual variables: profit[row] + price[column] >= gain, with equality on chosen pairs.
    profit, price = np.zeros(row_count), np.zeros(column_count)
    distance, via = np.full(column_count, np.inf), np.empty(column_count, np.int64)
    reached = np.empty(column_count, np.int64)  # settled columns first, then the frontier

    for root in range(row_count):
        # Mostly a row wants no column, or one that is free, and there is nothing to search for.
        best, most = -1, 0.0
        for edge in range(starts[root], starts[root + 1]):
            if gains[edge] - price[pairs[edge, 1]] > most:
                best, most = edge, gains[edge] - price[pairs[edge, 1]]
        if best < 0:
            continue
        if owner[pairs[best, 1]] < 0:
            chosen[root], owner[pairs[best, 1]], profit[root] = best, root, most
            continue

        # Dijkstra's search ends at a free column, or at a row that gives up its pair.
        row, travelled, settled, count = root, 0.0, 0, 0
        length, quitter, column = 0.0, root, -1
        while True:
            for edge in range(starts[row], starts[row + 1]):
                target = pairs[edge, 1]
                through = travelled + profit[row] + price[target] - gains[edge]
                if row != root:
                    through = max(through, travelled)  # rounding must not reopen a settled column
                if gains[edge] > 0 and through < distance[target]:
                    if distance[target] == np.inf:
                        reached[count] = target
                        count += 1
                    distance[target], via[target] = through, edge
            for k in range(settled + 1, count):
                if distance[reached[k]] < distance[reached[settled]]:
                    reached[settled], reached[k] = reached[k], reached[settled]
            if settled == count or distance[reached[settled]] >= length:
                column = pairs[chosen[quitter], 1] if quitter != root else -1
                chosen[quitter] = -1
                break
            column = reached[settled]
            row, travelled = owner[column], distance[column]
            if row < 0:
                length = travelled
                break
            settled += 1
            if travelled + profit[row] < length:
                length, quitter = travelled + profit[row], row

        profit[root] = -length
        for k in range(count):
            if k < settled:
                price[reached[k]] += length - distance[reached[k]]
                profit[owner[reached[k]]] -= length - distance[reached[k]]
            distance[reached[k]] = np.inf
        while column >= 0:
            edge = via[column]
            row = pairs[edge, 0]
            owner[column] = row
            column = pairs[chosen[row], 1] if row != root else -1
            chosen[row] = edge
    return chosen
