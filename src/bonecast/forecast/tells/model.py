"""A trained tell: the cues that it reads, its file, and when it speaks up.

The cues are each joint's position and velocities, in the body's axes.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bonecast.forecast.history import History
from bonecast.forecast.tells.familiarity import LAGS, PATH, Familiarity, path_of
from bonecast.scene.motion import SAME_TIME
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, MIRROR
from bonecast.system.errors import BonecastError
from bonecast.system.files import check_arrays, read_versioned, write_arrays

_LAGS = [0, 2 / 30, 5 / 30, 10 / 30]
CUES = 4 + 4 * (len(_LAGS) - 1)
"""For each joint: its position, its height against its twin's, and velocities with speeds."""
POSE_CUES = 4
"""The first of a joint's cues, which need no more than one frame."""
_KEPT = LAGS[-1]  # seconds of history that are read
_LEFT = [JOINTS.index("left_hip"), JOINTS.index("left_shoulder")]
_SIGNS = np.array([-1, 1, 1, 1] * len(_LAGS))  # what a mirror does to each cue


def read_cues(history: History) -> np.ndarray:
    """`(joints, CUES)` for the history's last frame; NaN where joints are missing."""
    window = _facing_forward(history.window(_LAGS), len(_LAGS))
    pose = window[0]
    cues = [pose - pose[0], np.tanh((pose[:, 1:2] - pose[MIRROR, 1:2]) / 0.1)]
    for velocity in -np.diff(window, axis=0) / np.diff(_LAGS)[:, None, None]:
        speed = np.linalg.norm(velocity, axis=1, keepdims=True)
        cues += [velocity / np.sqrt(speed + 0.1), np.sqrt(speed)]  # so that small moves count
    return np.hstack(cues)


def read_path(history: History) -> np.ndarray:
    """The last second's path, for `Familiarity`."""
    return path_of(_facing_forward(history.window(LAGS.tolist()), 3))


def _facing_forward(window: np.ndarray, count: int) -> np.ndarray:
    """The poses, turned by the heading of the first `count`."""
    x, _, z = np.nansum(window[:count, _LEFT] - window[:count, MIRROR[_LEFT]], axis=(0, 1))
    heading = np.arctan2(z, x)
    cos, sin = np.cos(heading), np.sin(heading)
    return window @ np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])


def history_at(times: np.ndarray, positions: np.ndarray, frame: int) -> History:
    """What a live program would have had at one frame of a track."""
    kept = slice(max(np.searchsorted(times, times[frame] - _KEPT) - 1, 0), frame + 1)
    return History(tuple(times[kept].tolist()), tuple(positions[kept]))


def mirrored(cues: np.ndarray) -> np.ndarray:
    """The `(..., joints, CUES)` of the same movement on the other side of the body."""
    return cues[..., MIRROR, :] * _SIGNS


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
    familiarity: Familiarity | None = None  # older files lack it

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

    def chance_coming(self, cues: np.ndarray, paths: np.ndarray) -> np.ndarray:
        """`(...)`: that any event is coming. NaN without an `onset`."""
        if self.onset is None:
            return np.full(cues.shape[:-2], np.nan)
        chance = logistic(self.onset_features(cues) @ self.onset)
        chance = chance * ~np.isnan(cues).all(axis=(-2, -1))
        return chance * self.familiarity(paths) if self.familiarity else chance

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
                **(vars(self.familiarity) if self.familiarity else {}),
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
        shapes: dict[str, tuple[int, ...]] = {
            "means": (JOINT_COUNT, CUES),
            "weights": (JOINT_COUNT, CUES, len(names)),
        }
        if "onset" in arrays:
            shapes["onset"] = (JOINT_COUNT * CUES + 2,)
        check_arrays(path, arrays, shapes, _FIX)
        familiarity = _read_familiarity(path, arrays) if "examples" in arrays else None
        means, weights, onset = arrays["means"], arrays["weights"], arrays.get("onset")
        return cls(tuple(names), means, weights, onset, "levelled" in arrays, familiarity)


def _read_familiarity(path: Path, arrays: dict[str, np.ndarray]) -> Familiarity:
    shapes: dict[str, tuple[int, ...]] = {"emphasis": (JOINT_COUNT,), "limit": ()}
    for name in ("examples", "strides"):
        shapes[name] = np.size(arrays.get(name, ())) // math.prod(PATH) or 1, math.prod(PATH)
    check_arrays(path, arrays, shapes, _FIX)
    emphasis, limit, examples, strides = (arrays[name] for name in shapes)
    return Familiarity(emphasis, examples, strides, float(limit))


def logistic(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


_LASTING = 0.03
"""Seconds for which it must be sure. Higher ignores more glitches, and calls later."""
_EVIDENCE = 0.03
"""The log odds beyond `sure`, times seconds, that a spell must add up to. So a chance that only
touches `sure`, as at the start of a step, calls nothing. Higher calls later."""
_REST = 0.5
"""Seconds for which it must be unsure before the next call. Higher merges quick events."""


@dataclass(slots=True)
class Caller:
    """Turns one person's spells of being sure into one call each."""

    sure: float
    time: float = -math.inf  # of the last update
    _since: float = math.inf  # when the present spell began
    _evidence: float = 0.0  # in that spell
    _last_call: float = -math.inf  # when the last spell that was called ended

    def update(self, time: float, chance: float) -> bool:
        """Whether to call now."""
        step, self.time = min(time - self.time, _REST), time
        if not chance >= self.sure:
            self._since, self._evidence = math.inf, 0.0
            return False
        odds = chance * (1 - self.sure) / max((1 - chance) * self.sure, 1e-9)
        self._since, self._evidence = min(self._since, time), self._evidence + step * math.log(odds)
        if time - self._since < _LASTING - SAME_TIME or self._evidence < _EVIDENCE:
            return False
        is_new, self._last_call = time - self._last_call > _REST, time
        return is_new
