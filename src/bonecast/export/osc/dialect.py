"""What the kinds of OSC receiver have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from bonecast.scene.body import Body
from bonecast.scene.scene import Scene, Space

Message = tuple[Any, ...]
"""An address, then its values as Python's own numbers and strings."""


class Dialect(ABC):
    """Turns scenes, which are in its `space`, into messages."""

    space: Space = "camera"
    has_events = False

    @abstractmethod
    def messages(self, scene: Scene) -> Iterator[Message]: ...


class Slots:
    """Gives each person in view the lowest free number from 1, since patches name fixed numbers."""

    def __init__(self) -> None:
        self._of_person: dict[int, int] = {}

    def update(self, bodies: Sequence[Body]) -> tuple[list[int], list[int]]:
        """The slots that were given up, and those that were taken."""
        gone = self._of_person.keys() - {body.id for body in bodies}
        freed, taken = sorted(self._of_person.pop(person) for person in gone), []
        for body in bodies:
            if body.id not in self._of_person:
                taken.append(next(n for n in count(1) if n not in self._of_person.values()))
                self._of_person[body.id] = taken[-1]
        return freed, taken

    def of_person(self, person: int) -> int:
        """The person's slot, or 0 if they are out of view."""
        return self._of_person.get(person, 0)

    def __getitem__(self, body: Body) -> int:
        return self._of_person[body.id]
