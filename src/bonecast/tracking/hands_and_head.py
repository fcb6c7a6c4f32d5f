"""Hands and heads that are read from their frames only if somebody asks."""

import math
from collections import deque
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from weakref import ref

import numpy as np

from bonecast.detection.hands_and_head.decoding import (
    SURE_LOG_ODDS,
    hand_log_odds,
    head_orientation,
)
from bonecast.detection.hands_and_head.network import load_networks
from bonecast.detection.hands_and_head.patches import HANDS, HEAD, Patch, Site, cut_patch
from bonecast.geometry import rotations as q
from bonecast.scene.body import Body, Figure, SavedHandsAndHead
from bonecast.scene.frame import DepthFrame
from bonecast.scene.skeleton import SIDES

# Frames for which a body keeps its own. More holds more memory for a program that keeps bodies.
# Events keep them for a second, so with fewer, fast cameras would cut patches that nobody wants.
FRAMES_KEPT = 100
_LONGEST_STEP = 0.07  # seconds between frames that are pooled. Longer steadies slow video, and lags
_LEAST_CONFIDENCE = 0.5  # of a hand's joint. Higher is right more often, and decides less
_LEAST_SURE = 0.55  # the chance of the likelier state, likewise
_STEADY_HEAD = math.cos(math.radians(20 / 2))  # a wider turn passes more misreadings, and lags less
_SITES = {"left": HANDS[0], "right": HANDS[1], "head": HEAD}  # for each result of a `CloseUp`


class CloseUp:
    """One person in one frame. `positions` are in that camera's axes.

    Args:
        rotation: `(3, 3)` from those axes to the body's, if they differ.
    """

    def __init__(
        self,
        frame: DepthFrame,
        positions: np.ndarray,
        confidence: np.ndarray,
        rotation: np.ndarray | None = None,
    ) -> None:
        self._source: DepthFrame | dict[Site, Patch] = frame
        self._positions, self._confidence, self._rotation = positions.copy(), confidence, rotation

    @cached_property
    def left(self) -> float:
        """The log-odds that this hand is closed, or NaN."""
        return self._hand(_SITES["left"])

    @cached_property
    def right(self) -> float:
        return self._hand(_SITES["right"])

    @cached_property
    def head(self) -> np.ndarray:
        patch = self._patch(HEAD)
        if self._rotation is not None:
            patch = patch._replace(axes=patch.axes @ self._rotation.T)
        return head_orientation(patch, load_networks()["head"])

    def release_frame(self) -> None:
        """Keep only the patches of what is yet to be asked for."""
        sites = [site for name, site in _SITES.items() if name not in vars(self)]
        self._source = {site: self._patch(site) for site in sites}

    def _hand(self, site: Site) -> float:
        if not self._confidence[site.joint] >= _LEAST_CONFIDENCE:
            return math.nan
        return hand_log_odds(self._patch(site), load_networks()["hand"])

    def _patch(self, site: Site) -> Patch:
        source = self._source  # once, since another thread may release it
        if isinstance(source, DepthFrame):
            return cut_patch(source.millimetres, source.camera, self._positions, site)
        return source[site]


CloseUps = tuple[CloseUp, ...]


class PooledHandsAndHead:
    """The tracker's `HandsAndHead`: the mean over the cameras that can tell now.

    A hand in any doubt also takes in the two frames before, since each loses other fingers. A head
    that leaps, or cannot be told, takes the middle one of those three frames' rotations.
    """

    def __init__(self, now: CloseUps, last: CloseUps = (), before_last: CloseUps = ()) -> None:
        self.now, self.last, self._before_last = now, last, before_last

    @cached_property
    def hands_closed(self) -> np.ndarray:
        return np.array([self.hand_closed(0), self.hand_closed(1)])

    @cached_property
    def head_orientation(self) -> np.ndarray:
        now, last = _mean_head(self.now), _mean_head(self.last)
        if abs(now @ last) >= _STEADY_HEAD:
            return now
        turns = [t for t in (now, last, _mean_head(self._before_last)) if not math.isnan(t[0])]
        if not turns:
            return now
        return turns[int(np.abs(np.inner(turns, turns)).sum(axis=1).round(9).argmax())]

    def release_frames(self) -> None:
        for close_up in self.now + self.last + self._before_last:
            close_up.release_frame()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as for another process, has the results in place of the frames."""
        return SavedHandsAndHead, (self.hands_closed, self.head_orientation)

    def hand_closed(self, side: int) -> float:
        known = _log_odds(self.now, SIDES[side])
        if not known:
            return math.nan
        if abs(sum(known)) < SURE_LOG_ODDS * len(known):
            known += _log_odds(self.last + self._before_last, SIDES[side])
        closed = 1 / (1 + math.exp(-sum(known) / len(known)))
        return closed if max(closed, 1 - closed) >= _LEAST_SURE else math.nan


def _mean_head(close_ups: CloseUps) -> np.ndarray:
    turns = [one.head for one in close_ups if not math.isnan(one.head[0])]
    if len(turns) < 2:
        return turns[0].copy() if turns else np.full(4, np.nan)
    return q.unit(np.copysign(1, turns @ turns[0]) @ turns)


def _log_odds(close_ups: CloseUps, side: str) -> list[float]:
    return [value for one in close_ups if not math.isnan(value := getattr(one, side))]


class CloseUpLog:
    """Gives bodies their `hands_and_head`, and takes the frames back from old ones' figures too.

    So a program can keep bodies by the thousand without their depth images.
    """

    def __init__(self) -> None:
        self._recent: deque[list[ref[PooledHandsAndHead | Figure]]] = deque()
        self.reset()

    def reset(self) -> None:
        self._people: dict[int, PooledHandsAndHead] = {}
        self._time = math.nan

    def attach(self, bodies: list[Body], close_ups: Sequence[CloseUps], time: float) -> None:
        """Give each of the next frame's bodies its own. Nobody else may have them yet."""
        earlier = self._people if 0 < time - self._time <= _LONGEST_STEP else {}
        self._people, self._time = {}, time
        references: list[ref[PooledHandsAndHead | Figure]] = []
        for n, body in enumerate(bodies):
            if last := earlier.get(body.id):
                pooled = PooledHandsAndHead(close_ups[n], last.now, last.last)
            else:
                pooled = PooledHandsAndHead(close_ups[n])
            object.__setattr__(body, "hands_and_head", pooled)  # `replace` takes microseconds
            self._people[body.id] = pooled
            references.append(ref(pooled))
            if body.figure is not None:
                references.append(ref(body.figure))
        self._recent.append(references)
        if len(self._recent) > FRAMES_KEPT:
            for reference in self._recent.popleft():
                if kept := reference():
                    kept.release_frames()
