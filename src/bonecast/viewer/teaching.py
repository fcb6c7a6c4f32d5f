"""Gestures that the page teaches: from spans of a source, or from takes before a camera."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any

from bonecast.events.taught.gesture import MAX_EXAMPLES, Gesture, check_name
from bonecast.events.taught.learning import on_countdown
from bonecast.events.taught.live import Gestures
from bonecast.forecast.filters import check_option
from bonecast.scene.scene import Scene
from bonecast.scene.track import Track
from bonecast.system.errors import BonecastError
from bonecast.viewer.entries import Entry
from bonecast.viewer.session import Session

_LONGEST_EXAMPLE = 20  # seconds

Example = dict[int, Track]


class Teacher:
    """Holds the gestures that are watched for. A new one replaces any of the same name.

    Attributes:
        gestures: Their watcher, to be copied for each pass over a source. None if there are none.
    """

    def __init__(self, gestures: Sequence[Gesture], on_change: Callable[[], None]) -> None:
        self.gestures = Gestures(gestures) if gestures else None
        self._on_change, self._lock = on_change, threading.RLock()
        self._lesson: _Lesson | None = None
        self._remarks: list[str] = []

    @property
    def known(self) -> tuple[Gesture, ...]:
        return self.gestures.gestures if self.gestures else ()

    @property
    def state(self) -> dict[str, Any]:
        """The take under way, if any, and the doubts or the failure of the last teaching."""
        return {"lesson": self._lesson and self._lesson.state, "remarks": self._remarks}

    def learn(
        self, session: Session, name: str, spans: Sequence[Sequence[float]], held: bool | None
    ) -> None:
        """From an example between each pair of seconds on the timeline."""
        store = session.store
        if session.playback.is_stills:
            raise BonecastError("unrelated stills show no gesture; open a video")
        if not all(0 < end - start <= _LONGEST_EXAMPLE for start, end in spans):
            raise BonecastError(f"an example can last up to {_LONGEST_EXAMPLE} s; mark less")
        if any(session.is_before(end, None) for _, end in spans):
            raise BonecastError("an example is not tracked yet; wait until it is")
        stretches = (range(store.locate(start), store.locate(end) + 1) for start, end in spans)
        examples = [Track.from_scenes(_timed(map(store.read, each))) for each in stretches]
        self.add(*_learned(name, examples, held))

    def perform(
        self, session: Session, name: str, takes: int, seconds: float, held: bool | None
    ) -> None:
        """Start a countdown before a camera, and learn from its takes when they are over."""
        check_name(name)
        check_option("the number of takes", takes, 1, MAX_EXAMPLES)
        check_option("the length of a take", seconds, 1, _LONGEST_EXAMPLE)
        if not session.playback.live or session.run.is_over:
            raise BonecastError("only a camera can be performed to; mark examples instead")
        with self._lock:
            self.cancel()
            lesson = self._lesson = _Lesson(session, name, int(takes), seconds)
        threading.Thread(
            target=self._attend, args=[lesson, held], name="lesson", daemon=True
        ).start()

    def cancel(self) -> None:
        """End any countdown, and learn nothing from it."""
        with self._lock:
            if self._lesson:
                self._lesson.is_cancelled = True
            self._lesson, self._remarks = None, []

    def add(self, gesture: Gesture, doubts: Iterable[str] = ()) -> None:
        with self._lock, _warnings() as likenesses:
            self._keep([*(one for one in self.known if one.name != gesture.name), gesture])
            self._remarks = [*doubts, *likenesses]

    def forget(self, name: str) -> None:
        with self._lock:
            self._keep([one for one in self.known if one.name != name])
            self._remarks = []

    def save(self, name: str, folder: Path) -> Path:
        """Write one's file, as `bonecast gestures learn` does."""
        if (gesture := next((one for one in self.known if one.name == name), None)) is None:
            raise BonecastError(f"no gesture is called {name!r}; teach it first")
        gesture.save(path := folder / f"{name}.npz")
        return path

    def _keep(self, gestures: list[Gesture]) -> None:
        self.gestures = Gestures(gestures) if gestures else None
        self._on_change()

    def _attend(self, lesson: "_Lesson", held: bool | None) -> None:
        remarks = None
        try:
            examples = lesson.examples()
            if not lesson.is_cancelled:
                learned = _learned(lesson.name, examples, held)
                with self._lock:
                    if self._lesson is lesson:  # learning takes long enough to be cancelled too
                        self.add(*learned)
        except BonecastError as error:
            remarks = [f"Not learned: {error}"]
        finally:
            with self._lock:
                if self._lesson is lesson:
                    self._lesson, self._remarks = None, remarks or self._remarks


class _Lesson:
    """Takes on a countdown, which starts at a camera's next frame."""

    def __init__(self, session: Session, name: str, takes: int, seconds: float) -> None:
        self.name, self._takes, self._seconds = name, takes, seconds
        self.is_cancelled, self._cue = False, ""
        self._done: list[Example] = []
        self._entries = session.store.follow(session.store.count, lambda: session.run.is_over)

    @property
    def state(self) -> dict[str, Any]:
        take = len(self._done) + 1  # beyond the last while it is being learned
        return {"name": self.name, "take": take, "takes": self._takes, "cue": self._cue}

    def examples(self) -> list[Example]:
        """Waits for them all."""
        scenes = _timed(takewhile(lambda _: not self.is_cancelled, self._entries))
        for example in on_countdown(scenes, self._takes, self._seconds, self._say):
            self._done.append(example)
        if not self._done:
            raise BonecastError("the camera stopped before the first take ended; try again")
        return self._done

    def _say(self, cue: str) -> None:
        self._cue = cue.rpartition(": ")[2]  # the page numbers the take itself


def _learned(name: str, examples: list[Example], held: bool | None) -> tuple[Gesture, list[str]]:
    """With the doubts about its examples."""
    with _warnings() as doubts:
        return Gesture.learn(name, examples, held=held), doubts


def _timed(entries: Iterable[Entry]) -> Iterator[Scene]:
    """Their scenes, with the timeline's seconds as their times."""
    return (entry.scene.replace(time=entry.seconds) for entry in entries)


@contextmanager
def _warnings() -> Iterator[list[str]]:
    """Collects what the library logs on this thread."""
    said, thread, log = list[str](), threading.get_ident(), logging.getLogger("bonecast")

    def collect(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            said.append(record.getMessage())
        return record.thread != thread

    log.addFilter(collect)
    try:
        yield said
    finally:
        log.removeFilter(collect)
