"""A trained tell, and its file."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bonecast.forecast.tells.cues import CUES
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.system.errors import BonecastError
from bonecast.system.files import check_arrays, read_versioned, write_arrays

FORMAT_VERSION = 1
_FIX = "give one made by `bonecast tells train`"


@dataclass(frozen=True, eq=False)
class TellModel:
    """A linear score for each outcome. A missing cue counts as its mean."""

    outcomes: tuple[str, ...]
    means: np.ndarray  # (joints, cues)
    weights: np.ndarray  # (joints, cues, outcomes)
    onset: np.ndarray | None = None  # weights on `onset_features`, for the log odds of any event
    is_levelled: bool = True  # false if it was learned with the camera's pitch, however steep

    def scores(self, cues: np.ndarray) -> np.ndarray:
        """`(..., outcomes)` for `(..., joints, cues)`."""
        return np.tensordot(np.nan_to_num(cues - self.means), self.weights, axes=2)

    def onset_features(self, cues: np.ndarray) -> np.ndarray:
        """`(..., joints * cues + 2)`: the cues, the best outcome's score, and 1.

        Outcomes may move a joint in opposite ways, which no weight on a cue could show.
        """
        centred = np.nan_to_num(cues - self.means).reshape(*cues.shape[:-2], self.means.size)
        best = self.scores(cues).max(axis=-1, keepdims=True)
        return np.concatenate([centred, best, np.ones_like(best)], axis=-1)

    def chance_coming(self, cues: np.ndarray) -> np.ndarray:
        """`(...)`: that any event is coming. NaN without an `onset`."""
        if self.onset is None:
            return np.full(cues.shape[:-2], np.nan)
        return logistic(self.onset_features(cues) @ self.onset) * ~np.isnan(cues).all(axis=(-2, -1))

    def save(self, path: Path) -> None:
        write_arrays(
            path,
            {
                "bonecast_tells": np.array(FORMAT_VERSION),
                "outcomes": np.array(json.dumps(self.outcomes)),
                "means": self.means,
                "weights": self.weights,
                **({} if self.onset is None else {"onset": self.onset}),
                **({"levelled": np.array(1)} if self.is_levelled else {}),
            },
        )

    @classmethod
    def load(cls, path: Path) -> "TellModel":
        _, arrays = read_versioned(path, "tells", range(1, FORMAT_VERSION + 1), fix=_FIX)
        try:
            names = json.loads(str(arrays.get("outcomes")))
        except ValueError:
            names = None
        is_text = isinstance(names, list) and all(isinstance(name, str) for name in names)
        if not is_text or not 2 <= len(set(names)) == len(names):
            raise BonecastError(f"{path} is damaged (its outcomes are malformed); {_FIX}")
        shapes = {"means": (JOINT_COUNT, CUES), "weights": (JOINT_COUNT, CUES, len(names))}
        if "onset" in arrays:
            shapes["onset"] = (JOINT_COUNT * CUES + 2,)
        check_arrays(path, arrays, shapes, _FIX)
        means, weights, onset = arrays["means"], arrays["weights"], arrays.get("onset")
        return cls(tuple(names), means, weights, onset, "levelled" in arrays)


def logistic(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
