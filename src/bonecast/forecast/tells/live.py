"""Read a tell as people move."""

import os
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from bonecast.forecast.crowd import Crowd
from bonecast.forecast.history import History
from bonecast.forecast.predictor import Predictor, SkeletonInput
from bonecast.forecast.tells import SURE
from bonecast.forecast.tells.model import Caller, TellModel, read_cues, read_path, softmax
from bonecast.geometry import rigid
from bonecast.scene.body import Body
from bonecast.scene.floor import Floor
from bonecast.scene.levelling import Leveller, is_same_turn
from bonecast.scene.motion import MAX_HIDDEN
from bonecast.scene.scene import Event, Scene
from bonecast.system.errors import BonecastError

_KEPT_PITCH = 62
"""Degrees, for a model that was learned unlevelled. Its tracks came from no steeper camera."""


class Tells:
    """Gives each person's chance of each outcome, and says when one is about to come.

    Args:
        model: A file from `bonecast tells train`.
        sure: The chance, that an event is coming and has this outcome, from which it is called.
            Higher makes fewer false calls, and calls later.
        floor: The camera's place, instead of the floor that scenes show.

    Attributes:
        outcomes: The labels that it was trained on.
        coming: The chance that any event is coming, for the person of the last `update`. It is 0
            for movement unlike its training, and NaN if the model has not learned when they come.
        call: The outcome that the last `update` called, or None. Each is called once.
    """

    def __init__(
        self, model: str | os.PathLike[str], *, sure: float = SURE, floor: Floor | None = None
    ) -> None:
        if not isinstance(sure, int | float) or not 0 < sure < 1:
            raise BonecastError(f"`sure` is {sure!r}; give a chance between 0 and 1, like {SURE}")
        self._path, self._model, self._sure = model, TellModel.load(Path(model)), sure
        self.outcomes, self._floor = self._model.outcomes, floor
        self.reset()

    def reset(self) -> None:
        """Forget everybody."""
        self._crowd, self._input = Crowd(Predictor()), SkeletonInput()
        self._leveller = Leveller(0 if self._model.is_levelled else _KEPT_PITCH)
        self._turn: np.ndarray | None = None
        self._callers: dict[int, Caller] = {}
        self.coming = 0.0
        self.call: str | None = None

    def update(self, positions: ArrayLike, time: float, person: int = 0) -> dict[str, float]:
        """Observe one person's `(20, 3)` joints, in metres with y down or up, at `time` seconds.

        Returns each outcome's chance, supposing that one of them is about to come.
        """
        history = cast(History, self._crowd.update(person, self._input.convert(positions), time))
        cues = read_cues(history)
        chances = softmax(self._model.scores(cues))
        self.coming = float(self._model.chance_coming(cues, read_path(history)))
        self._callers = {n: c for n, c in self._callers.items() if time - c.time <= MAX_HIDDEN}
        caller = self._callers.setdefault(person, Caller(self._sure))
        is_called = caller.update(time, self.coming * chances.max())
        self.call = self.outcomes[chances.argmax()] if is_called else None
        return dict(zip(self.outcomes, chances.tolist(), strict=True))

    def observe(self, scene: Scene, body: Body) -> dict[str, float]:
        """`update` with one of the next scene's bodies, in any space and from any mounting."""
        turn = self._leveller(scene.with_start_floor(self._floor) if self._floor else scene)
        if not is_same_turn(turn, self._turn):
            self._crowd, self._input, self._turn = Crowd(Predictor()), SkeletonInput(), turn
        pose = scene.to_room
        positions = body.positions if pose is None else rigid.apply(pose, body.positions)
        positions = positions if turn is None else positions @ turn.T
        return self.update(positions, scene.time, body.id)

    def watch(self, scene: Scene) -> Scene:
        """The scene with a "tell" event for each call. Give it every scene, instead of `update`."""
        self.check_can_call()
        events = [event for event in scene.events if event.outcome not in self.outcomes]
        for body in scene.bodies:
            self.observe(scene, body)
            if self.call is not None:
                events.append(Event("tell", body.id, outcome=self.call))
        return scene.replace(events=events)

    def check_can_call(self) -> None:
        """Refuse a model that knows only which outcome comes, and not when."""
        if self._model.onset is None:
            raise BonecastError(
                f"{self._path} has not learned when an event is coming; train it again, on tracks "
                "that also hold the time between events"
            )
