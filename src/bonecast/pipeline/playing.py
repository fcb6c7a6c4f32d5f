"""Play a recording at its own speed, as a camera would, or in bursts, or over and over."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from bonecast.events.log import Ongoing
from bonecast.scene.scene import Scene

_LONGEST_WAIT, _MOST_LATE = 5.0, 0.25  # seconds


class Pace:
    """Call it with each frame's time, and it sleeps until that frame is due.

    It does not race to catch up after a stall, and cuts a long pause in the recording short.
    """

    def __init__(self) -> None:
        self._offset: float | None = None

    def __call__(self, seconds: float) -> None:
        now = time.monotonic()
        wait = 0.0 if self._offset is None else seconds + self._offset - now
        if self._offset is None or not -_MOST_LATE <= wait <= _LONGEST_WAIT:
            wait = min(max(wait, 0), _LONGEST_WAIT)
            self._offset = now + wait - seconds
        if wait > 0:
            time.sleep(wait)


def in_bursts(scenes: Iterable[Scene], most: int = 64) -> Iterator[Scene]:
    """The same scenes, made up to `most` at a time, but the first without waiting for any other.

    A stage that runs many times in a row finds its code and its weights in the processor's caches.
    Stages that take turns at every frame are half as slow again. A failure is raised in its turn.
    """
    rest, count = iter(scenes), 1
    while True:
        burst: list[Scene] = []
        try:
            burst.extend(islice(rest, count))
        except BaseException:
            yield from burst
            raise
        if not burst:
            return
        yield from burst
        count = min(2 * count, most)


_LONE_STEP = 1 / 30  # seconds, where the recording's frames do not show their rate


def looped(scenes: Callable[[], Iterable[Scene]]) -> Iterator[Scene]:
    """One pass of `scenes()` after another, with times and indices that keep rising.

    Between passes comes one empty scene, in which everybody leaves.
    """
    due: tuple[float, int] | None = None
    while True:
        ongoing, count = Ongoing(), 0
        for count, scene in enumerate(scenes(), start=1):
            if count == 1:
                start, first = due or (scene.time, scene.index)
                delay, skip = start - scene.time, first - scene.index
            ongoing.add(events := scene.events)
            last = scene.replace(time=scene.time + delay, index=scene.index + skip, events=events)
            yield last
        if not count:
            return
        step = (last.time - start) / max(last.index - first, 1) or _LONE_STEP
        yield last.without_frame().replace(
            bodies=[], time=last.time + step, index=last.index + 1, events=ongoing.endings()
        )
        due = last.time + 2 * step, last.index + 2
