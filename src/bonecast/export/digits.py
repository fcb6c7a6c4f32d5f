"""Numbers as text."""

import numpy as np


def shortest(numbers: np.ndarray, missing: str) -> list[str]:
    """Each row of `(n, m)` joined by commas, in the fewest digits that give each float32 back."""
    single = np.asarray(numbers, dtype=np.float32) + np.float32(0)  # no negative zero
    cells = np.where(np.isfinite(single), single.astype(str), missing)
    return [",".join(row) for row in cells.tolist()]


def json_rows(numbers: np.ndarray) -> str:
    """`(n, m)` as a JSON list of lists, with null for NaN."""
    return "[[" + "],[".join(shortest(numbers, missing="null")) + "]]"


def json_list(numbers: np.ndarray) -> str:
    return json_rows(numbers[None])[1:-1]
