"""Watch people for taught gestures."""

import logging
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations, pairwise

import numpy as np

from bonecast.events.taught.gesture import Gesture
from bonecast.events.taught.learning import LONGEST_GAP
from bonecast.events.taught.matching import RATE, SHAPE, Limbs, Templates, without_guesses
from bonecast.scene.body import Body
from bonecast.scene.motion import MAX_HIDDEN, SAME_TIME
from bonecast.scene.scene import Event, Scene
from bonecast.system.errors import BonecastError

MAX_GESTURES = 200
_PATIENCE = 5
"""Ticks for which a match may go on getting better before it fires. Higher lets the best of
several like gestures win more often, and fires later."""
_RIVALRY = 0.5  # seconds for which a better match of the same limbs silences a gesture
_FOLLOW_THROUGH = 0.4  # of a movement's length: the time after it fires in which no new one starts
_LET_GO = 1.6  # times what a match may cost, beyond which a pose has ended and can fire again


@dataclass(slots=True)
class _Match:
    """A gesture that matches, or lately did. A score under 1 is a match, and lower is closer."""

    score: float
    time: float
    age: int = 0
    is_done: bool = False


@dataclass(slots=True)
class _Performer:
    time: float  # of the last tick
    pose: np.ndarray
    costs: np.ndarray
    limbs: Limbs = field(default_factory=Limbs)
    matches: dict[int, _Match] = field(default_factory=dict)


class Gestures:
    """Adds taught gestures to the events of one recording's scenes.

    One that is named like a built-in gesture takes its place. Two that are too alike get a warning.

    Args:
        gestures: Each a `Gesture`, or its file.

    Attributes:
        gestures: Each as a `Gesture`.
    """

    def __init__(self, gestures: Iterable[Gesture | str | os.PathLike[str]]) -> None:
        given = [gestures] if isinstance(gestures, Gesture | str | os.PathLike) else [*gestures]
        kinds = Gesture | str | os.PathLike
        if not 1 <= len(given) <= MAX_GESTURES or not all(isinstance(g, kinds) for g in given):
            raise BonecastError(f"`gestures` must be 1 to {MAX_GESTURES} of Gesture, or its files")
        self.gestures = tuple(g if isinstance(g, Gesture) else Gesture.load(g) for g in given)
        self._names = [gesture.name for gesture in self.gestures]
        for one, other in combinations(self.gestures, 2):
            if one.name == other.name:
                raise BonecastError(f"two gestures are called {one.name!r}; teach them as one")
            if one.resembles(other):
                logging.getLogger("bonecast").warning(
                    f"The gestures {one.name!r} and {other.name!r} are so alike that one may be "
                    "taken for the other"
                )
        self._templates = Templates([one for g in self.gestures for one in g.templates])
        self._limits = self._templates.allowed[self._templates.bounds[1:] - 1]
        self._bounds = np.cumsum([0, *(len(gesture.templates) for gesture in self.gestures)])
        self._limbs = [set(gesture.limbs) for gesture in self.gestures]
        self._pauses = [_pause(gesture) for gesture in self.gestures]
        self.reset()

    def reset(self) -> None:
        """Forget everybody. Call it before another recording."""
        self._performers: dict[int, _Performer] = {}
        self._time, self._clock = math.nan, 0.0

    def watch(self, scene: Scene) -> Scene:
        """The scene with the gestures' events too. Give it every scene, in order."""
        step, self._time = scene.time - self._time, scene.time
        now = self._clock = self._clock + (step if step > SAME_TIME else 1 / RATE)
        self._performers = {n: p for n, p in self._performers.items() if p.time >= now - MAX_HIDDEN}
        found = [Event(self._names[n], body.id) for body in scene.bodies for n in self._fired(body)]
        earlier = scene.replace()
        return scene.replace(
            events=lambda: (
                [event for event in earlier.events if event.name not in self._names] + found
            )
        )

    def progress(self, person: int) -> dict[str, float]:
        """How far somebody is through each gesture, from 0 to 1, as of the last scene.

        It is 1 for a moment after the gesture fires, and for as long as a pose is held.
        """
        if (performer := self._performers.get(person)) is None:
            return dict.fromkeys(self._names, 0.0)
        is_reached = performer.costs[:, 0] < self._templates.allowed
        shares = [
            np.flatnonzero(is_reached[start:stop]).max(initial=0) / (stop - start)
            for start, stop in pairwise(self._templates.bounds)
        ]
        best = np.maximum.reduceat(shares, self._bounds[:-1])
        best[[n for n, match in performer.matches.items() if match.is_done]] = 1
        return dict(zip(self._names, best.tolist(), strict=True))

    def _fired(self, body: Body) -> list[int]:
        """Take a person up to now, a tick at a time. Returns the gestures that they completed."""
        pose = without_guesses(body.positions, body.confidence)
        performer = self._performers.get(body.id)
        if performer is None or self._clock - performer.time > LONGEST_GAP:
            held = performer.matches if performer else {}  # a pose outlasts a short absence
            performer = _Performer(self._clock - 1 / RATE, pose, self._templates.no_costs())
            performer.matches = {n: match for n, match in held.items() if match.is_done}
            for match in performer.matches.values():
                match.time = self._clock
            self._performers[body.id] = performer
        if (count := round((self._clock - performer.time) * RATE)) < 1:
            return []
        poses = pose[None]
        if count > 1:
            poses = np.linspace(performer.pose, pose, count + 1)[1:]
        performer.pose, fired = pose, []
        for cues in performer.limbs.cues(poses)[:, None]:
            performer.time += 1 / RATE
            scores = self._templates.advance(cues, performer.costs)[0] / self._limits
            if performer.matches or scores.min() < 1:
                fired += self._decide(performer, np.minimum.reduceat(scores, self._bounds[:-1]))
        return fired

    def _decide(self, performer: _Performer, scores: np.ndarray) -> list[int]:
        """A gesture fires once its match gets no better, unless another fits the limbs better."""
        matches, now, due = performer.matches, performer.time, []
        for n, score in enumerate(scores.tolist()):
            is_held = self.gestures[n].is_held
            if (match := matches.get(n)) is None:
                if score < 1:
                    matches[n] = _Match(score, now)
            elif not match.is_done:
                match.age += 1
                if score >= match.score or match.age >= _PATIENCE:
                    due.append(n)
                match.score, match.time = min(score, match.score), now
            elif is_held and score < _LET_GO:
                match.time = now
            elif not is_held and now - match.time < self._pauses[n]:
                self._forget(performer, n)
            elif now - match.time > _RIVALRY or score < 1:
                del matches[n]
        for n in due:
            matches[n].is_done = True
            if not self.gestures[n].is_held:
                self._forget(performer, n)
        return [n for n in due if not any(self._beats(matches, rival, n) for rival in matches)]

    def _forget(self, performer: _Performer, n: int) -> None:
        self._templates.forget(performer.costs, slice(*self._bounds[n : n + 2]))

    def _beats(self, matches: dict[int, _Match], rival: int, n: int) -> bool:
        is_like = self.gestures[rival].is_held == self.gestures[n].is_held
        is_better = (matches[rival].score, rival) < (matches[n].score, n)
        return is_like and is_better and not self._limbs[rival].isdisjoint(self._limbs[n])


def _pause(gesture: Gesture) -> float:
    """Seconds after a movement fires in which it cannot start again.

    One that goes a single way, or beat after beat, may match well before it is over.
    """
    ends = gesture.templates[0].keys[..., :SHAPE].reshape(-1, 4 * SHAPE)
    way = np.linalg.norm(np.diff(ends, axis=0), axis=1).sum()
    directness = np.linalg.norm(ends[-1] - ends[0]) / max(way, 1e-6)
    has_beats = len(gesture.templates) > len(gesture.spans)
    share = _FOLLOW_THROUGH * (1 + has_beats) + directness**2
    return float(share * min(end - start for start, end in gesture.spans))
