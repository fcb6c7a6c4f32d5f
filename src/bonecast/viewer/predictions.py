"""Predictions by any method at any frame, which are the same however that frame was reached."""

import threading
from dataclasses import dataclass, field, replace
from functools import lru_cache

from bonecast.forecast.crowd import SceneCrowd
from bonecast.forecast.predictor import Predictor
from bonecast.scene.body import MotionEstimate
from bonecast.scene.scene import Scene
from bonecast.viewer.entries import Entry
from bonecast.viewer.store import SceneStore

_BLOCK = 120  # frames whose motions are kept together
_FILTER_RUN, _LEARNED_RUN = (1, 4.0), (10, 32.0)
"""The blocks that a predictor runs through unbroken, and its seconds of run-up before them. More
blocks make playing smoother, more seconds are nearer one unbroken run, and both slow a jump."""
_FASTEST = 120  # frames a second, above which a run-up is shortened
_CACHED_BLOCKS, _CACHED_RUNS = 64, 32


@dataclass(frozen=True)
class Method:
    """A `Predictor`'s name, with its `decay` if that is not the usual one."""

    name: str = "learned"
    decay: float | None = None

    def predictor(self) -> Predictor:
        return (
            Predictor(self.name) if self.decay is None else Predictor(self.name, decay=self.decay)
        )


@dataclass
class _Block:
    """One person's motions by one method, by position, as far as they have been asked for."""

    crowd: SceneCrowd
    next_position: int
    motions: dict[int, MotionEstimate] = field(default_factory=dict)


class Predictions:
    """A frame's predictor always starts at the same earlier frame, well before it."""

    def __init__(self, store: SceneStore, *, is_stills: bool = False) -> None:
        self.store, self._is_stills, self._lock = store, is_stills, threading.Lock()
        self._block = lru_cache(_CACHED_BLOCKS)(self._new_block)
        self._checkpoints = lru_cache(_CACHED_RUNS)(self._first_checkpoint)

    def motion(self, position: int, person: int, method: Method) -> MotionEstimate:
        """Of somebody who is in the entry at this position."""
        start = position - position % _BLOCK
        with self._lock:
            block = self._block(start, person, method)
            if position >= block.next_position:
                ahead = range(block.next_position, position + 1)
                block.motions |= self._feed(block.crowd, person, ahead)
                block.next_position = position + 1
            return block.motions[position]

    def scene(self, entry: Entry, method: Method) -> Scene:
        """The entry's scene, whose bodies predict by a method. In stills they stand still."""
        if self._is_stills:
            return entry.scene
        bodies = [
            replace(body, motion=self.motion(entry.position, body.id, method))
            for body in entry.scene.bodies
        ]
        return entry.scene.replace(bodies=bodies)

    def _new_block(self, start: int, person: int, method: Method) -> _Block:
        blocks, run_up = _LEARNED_RUN if method.name == "learned" else _FILTER_RUN
        origin = start - start % (blocks * _BLOCK)
        crowds = self._checkpoints(origin, person, method, run_up)
        while (end := origin + (len(crowds) - 1) * _BLOCK) < start:
            crowds.append(crowds[-1].copy())
            self._feed(crowds[-1], person, range(end, end + _BLOCK))
        return _Block(crowds[(start - origin) // _BLOCK].copy(), start)

    def _first_checkpoint(
        self, origin: int, person: int, method: Method, run_up: float
    ) -> list[SceneCrowd]:
        """A list for the predictor's state before each block of a run, with the first in it."""
        store, crowd = self.store, SceneCrowd(method.predictor())
        earlier = store.locate(store.entry(max(origin, store.first)).seconds - run_up)
        self._feed(crowd, person, range(max(earlier, origin - int(run_up * _FASTEST)), origin))
        return [crowd]

    def _feed(self, crowd: SceneCrowd, person: int, positions: range) -> dict[int, MotionEstimate]:
        """The person's motion at each of these positions that has them."""
        entries = map(self.store.entry, positions)
        return {
            e.position: crowd.motion(e.scene, body) for e in entries if (body := e.body(person))
        }
