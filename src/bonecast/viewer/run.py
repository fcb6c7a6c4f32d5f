"""One pass through a source, on a thread of its own, which never waits for a page."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing
from statistics import fmean
from time import monotonic, perf_counter

from bonecast.pipeline import Settings
from bonecast.scene.scene import Scene
from bonecast.viewer.playback import Playback

_TIMED_FRAMES = 30
_PATIENCE = 5.0  # seconds to wait for the thread's end, since a camera's driver can block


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
