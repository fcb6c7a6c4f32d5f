"""Linear assignment by the Hungarian method, with shortest augmenting paths.

SciPy's `linear_sum_assignment` solves the same problem, but a kernel cannot call it, and SciPy
would be a large dependency for one function.
"""

import numpy as np

from bonecast.jit import kernel


@kernel
def best_assignment(scores: np.ndarray) -> np.ndarray:
    """For each row of `(rows, columns)` scores, its column in the pairing of highest total, or -1.

    Only positive scores pair. The time grows as `rows² * max(rows, columns)`.
    """
    rows, columns = scores.shape
    # Every row takes a column, if need be a spare one. Pairs that score nothing are dropped last.
    width = max(rows, columns)
    root = width  # one more column, which holds the row that is being added
    row_potential, column_potential = np.empty(rows), np.empty(width + 1)
    slack = np.empty(width + 1)  # the least reduced cost of reaching a column; -inf once visited
    row_of, came_from = np.empty(width + 1, np.int64), np.empty(width + 1, np.int64)
    for column in range(width + 1):
        row_of[column], column_potential[column] = -1, 0

    for added in range(rows):
        for column in range(width):
            slack[column], came_from[column] = np.inf, root
        row_of[root], row_potential[added], end = added, 0, root
        while row_of[end] >= 0:  # Dijkstra's search for the nearest free column
            slack[end], row, nearest = -np.inf, row_of[end], -1
            for column in range(width):
                if slack[column] == -np.inf:
                    continue
                cost = -scores[row, column] if column < columns and scores[row, column] > 0 else 0.0
                cost -= row_potential[row] + column_potential[column]
                if cost < slack[column]:
                    slack[column], came_from[column] = cost, end
                if nearest < 0 or slack[column] < slack[nearest]:
                    nearest = column
            least, end = slack[nearest], nearest
            for column in range(width + 1):
                if slack[column] == -np.inf:
                    row_potential[row_of[column]] += least
                    column_potential[column] -= least
                else:
                    slack[column] -= least
        while end != root:  # each row on the path moves one column along it
            row_of[end] = row_of[came_from[end]]
            end = came_from[end]

    column_of = np.empty(rows, np.int64)
    for column in range(width):
        row = row_of[column]
        if row >= 0:
            column_of[row] = column if column < columns and scores[row, column] > 0 else -1
    return column_of
