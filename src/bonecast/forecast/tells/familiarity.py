"""Whether a movement is like those that led up to the events in training.

A linear model answers for anything, and most surely for what is furthest from its training. So a
tell also keeps examples of the second before its events, and of made-up strides. It is quiet
unless a movement is about as near the first, and as far from the second, as its events were.
"""

from dataclasses import dataclass

import numpy as np

from bonecast.scene.skeleton import JOINT_COUNT, MIRROR

LAGS = np.array([0, 4, 8, 13, 19, 25, 30]) / 30
PATH = (JOINT_COUNT, len(LAGS) - 1, 3)
"""The shape of a path: each joint's moves from one of `LAGS` to the next."""
MOST_EXAMPLES = 1500
_NEIGHBOURS = 5
_FAMILIAR = 0.95
"""The share of the moments before unseen people's events that count as familiar. Higher calls more
unusual performers, and more movements of other kinds."""
_CONTRAST = 0.6  # how much being far from the strides counts, against being near the examples
_FADE = 0.03  # the strangeness beyond the limit at which nothing is familiar


def path_of(window: np.ndarray) -> np.ndarray:
    """`PATH` for the `(lags, joints, 3)` poses at `LAGS`. Missing joints stand still.

    The pelvis's moves are its own, and the other joints' are relative to it.
    """
    moves = -np.diff(window, axis=0).swapaxes(0, 1)
    moves[1:] -= moves[0]
    moves = np.nan_to_num(moves)
    return moves / np.sqrt(np.linalg.norm(moves, axis=2, keepdims=True) + 0.02)


def mirrored_paths(paths: np.ndarray) -> np.ndarray:
    return paths[:, MIRROR] * np.array([-1, 1, 1], paths.dtype)


@dataclass(frozen=True, eq=False)
class Familiarity:
    """Nearest neighbours, by the direction of paths and not their size.

    Attributes:
        emphasis: `(joints,)`, more for those that move alike before each event of one outcome.
        examples, strides: A row for each path, 1 long.
        limit: The strangeness up to which a movement is familiar.
    """

    emphasis: np.ndarray
    examples: np.ndarray
    strides: np.ndarray
    limit: float

    @classmethod
    def fit(
        cls, paths: np.ndarray, outcomes: np.ndarray, groups: np.ndarray, strides: np.ndarray
    ) -> "Familiarity":
        """From `(n, *PATH)` before events. Each group, of two or more, is judged by the others."""
        paths = paths.astype(np.float32)
        shared = sum(
            np.mean(outcomes == one) * (paths[outcomes == one].mean(axis=0) ** 2).sum(axis=(1, 2))
            for one in np.unique(outcomes)
        )
        emphasis = shared / ((paths**2).sum(axis=(2, 3)).mean(axis=0) + 1e-6)
        examples, strides = _directions(paths, emphasis), _directions(strides, emphasis)
        likeness = np.where(groups[:, None] == groups, -1, examples @ examples.T)
        strangeness = _distances(likeness) - _CONTRAST * _distances(examples @ strides.T)
        return cls(emphasis, examples, strides, float(np.quantile(strangeness, _FAMILIAR)))

    def __call__(self, paths: np.ndarray) -> np.ndarray:
        """`(...)` for `(..., *PATH)`: 1 if it is familiar, falling to 0 if it is strange."""
        rows = _directions(paths, self.emphasis)
        near, far = _distances(rows @ self.examples.T), _distances(rows @ self.strides.T)
        return np.clip(1 - (near - _CONTRAST * far - self.limit) / _FADE, 0, 1)


def _directions(paths: np.ndarray, emphasis: np.ndarray) -> np.ndarray:
    rows = (paths * emphasis[:, None, None]).astype(np.float32)
    rows = rows.reshape(*paths.shape[:-3], np.prod(PATH))
    return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-6)


def _distances(likeness: np.ndarray) -> np.ndarray:
    count = min(_NEIGHBOURS, likeness.shape[-1])
    nearest = np.partition(likeness, -count, axis=-1)[..., -count:]
    return np.sqrt((2 - 2 * nearest).clip(0)).mean(axis=-1)
