"""One open source: its run, its stored scenes, and any of them again with its depth."""

import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from copy import copy
from dataclasses import replace
from operator import itemgetter
from statistics import fmean
from time import monotonic, perf_counter, sleep
from typing import Any

from numba.core.event import Listener, register, unregister

from bonecast.detection.forest.trees import Forest
from bonecast.events import Zone
from bonecast.events.taught.live import Gestures
from bonecast.forecast.tells.live import Tells
from bonecast.jit.progress import share_compiled
from bonecast.pipeline import Settings
from bonecast.scene.floor import Floor
from bonecast.scene.scene import Scene
from bonecast.tracking.scene_images import ForestImages
from bonecast.viewer.entries import Entry, EntryMaker, has_color, under, views_of
from bonecast.viewer.figures import Builds
from bonecast.viewer.playback import DepthReader, Playback
from bonecast.viewer.predictions import Predictions
from bonecast.viewer.recorder import Recorder
from bonecast.viewer.store import SceneStore
from bonecast.viewer.watching import WatchLog

_LIVE_FRAMES = 18_000  # that are kept of a camera: ten minutes at 30 a second
_HELD = 4  # of a camera's scenes, whose depth is held so that a paused page can draw them again
_POLL, _LONGEST_WAIT = 0.005, 0.5  # seconds
_BETWEEN_KERNELS = 1.0  # seconds of a pause in compiling that is not yet its end
_TIMED_FRAMES = 30
_PATIENCE = 5.0  # seconds to wait for the thread's end, since a camera's driver can block


class Session:
    """Tracks a source from its making until its end, or until `close`."""

    def __init__(self, playback: Playback, settings: Settings, tells: Tells | None = None) -> None:
        self.playback, self.settings = playback, settings
        self.recorder, self.builds = Recorder(), Builds()
        self.has_color = False
        self._forest: Forest | None = None
        self._reading, self._reader = threading.Lock(), playback.depth_reader()
        self._held: dict[int, Scene] = {}  # by position
        self._newest: Entry | None = None
        tells = copy(tells) if tells and not playback.is_offline else None
        self._make_entry = EntryMaker(is_stills=playback.is_stills, tells=tells)
        self.store = SceneStore(_LIVE_FRAMES if playback.live else None)
        self.predictions = Predictions(self.store, is_stills=playback.is_stills)
        self.watch_log = WatchLog(self.store)
        self.run = Run(playback, settings, self._take)

    def retrack(self, settings: Settings) -> None:
        """Track a camera with other settings from now on."""
        self.run.stop()
        self.settings, self.run = settings, Run(self.playback, settings, self._take)

    def watch(self, zones: Sequence[Zone], gestures: Gestures | None) -> None:
        """In place of the present ones, over all scenes so far too."""
        if not self.playback.is_stills:
            before, self.watch_log = self.watch_log, WatchLog(self.store, zones, gestures)
            before.stop()

    def wait(self, seconds: float = math.inf, check: Callable[[], None] = lambda: None) -> None:
        """Until a scene at or after this time is stored, or none will be, or `check` raises."""
        while not (self.run.is_over or (self.store.count and self.store.last_seconds >= seconds)):
            check()
            sleep(_POLL)

    def is_before(self, seconds: float | None, position: int | None) -> bool:
        """Whether tracking has yet to reach this time, or else this position."""
        if self.run.is_over or self.playback.live:
            return False
        count = self.store.count
        if seconds is None:
            return (position or 0) >= count
        return not count or self.store.entry(count - 1).seconds < seconds

    def hold_newest(self, after: int) -> int | None:
        """The position of a camera's latest entry, whose depth `with_depth` can then give.

        None if it has none after this position, and none comes soon.
        """
        deadline = monotonic() + _LONGEST_WAIT
        while (entry := self._newest) is None or entry.position <= after:
            if monotonic() > deadline:
                return None
            sleep(_POLL)
        with self._reading:
            self._held[entry.position] = entry.scene
            if len(self._held) > _HELD:
                del self._held[min(self._held)]
        return entry.position

    def with_depth(self, entry: Entry, reader: DepthReader | None = None) -> Entry:
        """The entry with its frames and images, unless they are gone, as a camera's soon are.

        Args:
            reader: Another of the playback's, for a pass that should not disturb the page's.
        """
        with self._reading:
            if (reader := reader or self._reader) and self._forest:
                return reader.with_depth(entry, self._forest)
            return replace(entry, scene=self._held.get(entry.position, entry.scene))

    def events(self, start: float, end: float, *, is_joined: bool) -> list[dict[str, Any]]:
        """As in `Timeline.events`, with those of the present zones and gestures."""
        log = self.watch_log
        stored = self.store.timeline.events(start, end, is_joined=is_joined)
        own = [event for event in stored if not log.replaces(event["name"], event["detail"])]
        watched = log.timeline.events(start, end, is_joined=is_joined)
        return sorted(own + watched, key=itemgetter("seconds"))

    def floor_of(self, entry: Entry) -> Floor | None:
        """The frames of a video before its floor shows get that floor too."""
        if entry.is_grounded:
            return entry.ground
        first = None if self.playback.is_stills else self.store.first_floor
        return first and under(entry.scene, first)

    def close(self) -> None:
        self.run.stop()
        self.watch_log.stop()
        self.recorder.stop()
        with self._reading:
            self.playback.close()
        self.run.join()

    def _take(self, scene: Scene) -> None:
        for view in views_of(scene):
            if isinstance(view.images, ForestImages):
                self._forest = view.images.forest
        entry = self._make_entry(scene)
        self.builds.add(scene)
        self.has_color = has_color(scene)
        self.store.add(entry)
        self._newest = entry
        self.recorder.add(scene)


class Compiling(Listener):
    """Knows whether kernels are being compiled, from its making until `close`."""

    def __init__(self) -> None:
        self._depth, self._until = 0, 0.0
        register("numba:compile", self)

    @property
    def is_on(self) -> bool:
        return self._depth > 0 or monotonic() < self._until or share_compiled() is not None

    def close(self) -> None:
        unregister("numba:compile", self)

    def on_start(self, compilation: Any) -> None:
        self._depth += 1

    def on_end(self, compilation: Any) -> None:
        self._depth, self._until = max(self._depth - 1, 0), monotonic() + _BETWEEN_KERNELS


class Run:
    """Gives each of a playback's scenes to `take`, as fast as they come.

    Attributes:
        failure: What ended it early.
        is_over: Whether no more scenes will come.
    """

    def __init__(
        self, playback: Playback, settings: Settings, take: Callable[[Scene], None]
    ) -> None:
        self.failure: Exception | None = None
        self.is_over = self._is_stopped = False
        self._playback, self._settings, self._take = playback, settings, take
        self._taking = threading.Lock()
        self._timings: deque[dict[str, float]] = deque(maxlen=_TIMED_FRAMES)
        self._stages: dict[str, float] = {}
        self._last_lap = perf_counter()
        self._last_scene: float | None = None
        self._thread = threading.Thread(target=self._work, name="tracking", daemon=True)
        self._thread.start()

    @property
    def stages(self) -> dict[str, float]:
        """The mean seconds that each stage took over the latest frames."""
        frames = self._timings.copy()
        names = dict.fromkeys(stage for frame in frames for stage in frame)
        return {name: fmean(frame.get(name, 0) for frame in frames) for name in names}

    @property
    def silence(self) -> float:
        """The seconds since the latest scene, or 0 before the first."""
        return 0.0 if self._last_scene is None else monotonic() - self._last_scene

    def stop(self) -> None:
        """`take` is not called after this returns."""
        with self._taking:
            self._is_stopped = True

    def join(self) -> None:
        self._thread.join(_PATIENCE)

    def _work(self) -> None:
        try:
            with closing(self._playback.scenes(self._settings, self._lap)) as scenes:
                for scene in scenes:
                    scene = scene.replace(floor=scene.floor)
                    self._lap("floor")
                    with self._taking:
                        if self._is_stopped:
                            return
                        self._take(scene)
                    self._lap("storing")
                    if self._last_scene:  # the first frame's time is that of loading the kernels
                        self._timings.append(self._stages)
                    self._stages, self._last_scene = {}, monotonic()
        except Exception as error:  # reported by the page and the main thread
            self.failure = error
        finally:
            self.is_over = True

    def _lap(self, stage: str) -> None:
        now = perf_counter()
        self._stages[stage] = self._stages.get(stage, 0.0) + now - self._last_lap
        self._last_lap = now
