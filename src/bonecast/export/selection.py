"""Pick some people and a stretch of time out of saved tracks."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from bonecast.export.writer import listed
from bonecast.scene.scene import Event, Scene
from bonecast.system.errors import BonecastError

_SLACK = 1e-4  # seconds, for times that were rounded


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Call it on scenes to get those that it picks. They keep their times, indices and ids.

    Attributes:
        people: The ids to keep. By default, everybody.
        start, end: Seconds after the first scene. The scene at `end` is left out.
    """

    people: Sequence[int] | None = None
    start: float = 0.0
    end: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.start < math.inf:
            raise BonecastError(f"`start` is {self.start:g}; give seconds, 0 or more")
        if self.end is not None and not self.end > self.start:
            raise BonecastError(f"`end` is {self.end:g}; give more seconds than `start`")

    def __call__(self, scenes: Iterable[Scene]) -> Iterator[Scene]:
        for position, scene in enumerate(self._stretch(scenes)):
            if self.start and not position and scene.has_events:  # they came before the cut
                arrivals = [Event("enter", body.id) for body in scene.bodies]
                scene = scene.replace(events=list(dict.fromkeys(arrivals + scene.events)))
            if people := self.people:
                events = [event for event in scene.events if event.person in people]
                scene = scene.replace(
                    bodies=[body for body in scene.bodies if body.id in people],
                    events=events if scene.has_events else None,
                )
            yield scene

    def check(self, scenes: Iterable[Scene]) -> None:
        """Refuse a person or a stretch that the scenes lack. Reads no further than it must."""
        wanted, present = set(self.people or ()), set[int]()
        for scene in self._stretch(scenes):
            present.update(body.id for body in scene.bodies)
            if wanted <= present:
                return
        if wanted:
            when = " from `start` to `end`" if self.start or self.end else ""
            known = listed([str(person) for person in sorted(present)])
            fix = f"give `people` from {known}" if present else "nobody is"
            raise BonecastError(f"person {min(wanted - present)} is not in the tracks{when}; {fix}")

    def _stretch(self, scenes: Iterable[Scene]) -> Iterator[Scene]:
        origin, seconds, is_empty, last = None, 0.0, True, None
        for scene in scenes:
            origin = scene.time if origin is None else origin
            seconds = scene.time - origin
            if is_empty and last and seconds >= self.start - _SLACK:
                for skipped in _skipped_at(origin + self.start - _SLACK, last, scene):
                    if self.end is None or skipped.time - origin < self.end - _SLACK:
                        is_empty = False
                        yield skipped
            if self.end is not None and seconds >= self.end - _SLACK:
                break
            if seconds >= self.start - _SLACK:
                is_empty = False
                yield scene
            last = scene
        if is_empty and origin is not None:
            side = "next" if seconds > self.start else "last"
            raise BonecastError(
                f"the tracks have no frame from `start` to `end`, as the {side} is at "
                f"{seconds:g} s; give seconds after the first frame"
            )


def _skipped_at(time: float, before: Scene, after: Scene) -> Iterator[Scene]:
    """The first frame from `time` on, if it lies between two scenes, as CSV's empty frames do."""
    step = (after.time - before.time) / max(after.index - before.index, 1)
    if step > 0 and before.index + (count := math.ceil((time - before.time) / step)) < after.index:
        index, time = before.index + count, before.time + count * step
        yield Scene(
            bodies=[],
            index=index,
            time=time,
            floor=after.floor,
            space=after.space,
            travel=after.travel,
            start=after.start,
            events=[] if after.has_events else None,
        )
