"""Read a camera on a thread of its own, keep only its newest frame, and keep its times rising."""

import atexit
import logging
import math
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from importlib import import_module
from pathlib import Path
from time import perf_counter

from bonecast.scene.camera import Camera
from bonecast.scene.registration import PlacedCamera
from bonecast.sources.color import Load, reach
from bonecast.sources.live import native_output
from bonecast.sources.live.color_map import ColorMap
from bonecast.sources.live.driver import CameraLost, Grab, Grabs, Settings
from bonecast.sources.reader import Frames, Reader, Stored
from bonecast.system.errors import BonecastError

_FRAME_TIMEOUT = 5.0  # seconds without a frame until a camera is lost; twice that for its first
_DRIVER_TIMEOUT = 40.0  # seconds that a driver may block, as it does while loading firmware
_RETRY = 1.0  # seconds between attempts to reconnect
_NOMINAL = ("kinect1",)  # presets for cameras whose driver can lack a calibration

Driver = Callable[[Settings], Grabs]

_log = logging.getLogger("bonecast")

atexit.register(native_output.divert)  # libraries also log as they are unloaded

_MAX_LEAD = 1.0  # seconds by which a camera's clock may get ahead of the host's and be believed


class Feed:
    """Runs a driver until `stop`. A frame that is not taken before the next one is dropped."""

    def __init__(self, name: str, driver: Driver, settings: Settings, advice: str = "") -> None:
        self._name, self._driver, self._settings, self._advice = name, driver, settings, advice
        self._changed = threading.Condition()
        self._stopped = threading.Event()
        self._newest: tuple[int, Grab] | None = None
        self._failure: Exception | None = None
        self._count = 0
        self._picture: tuple[float, Load | None] = -math.inf, None  # the latest, and its time
        self._clock = SteadyClock()
        self._is_lost = False
        self._cleanup = ExitStack()
        native_output.divert()
        self._cleanup.callback(native_output.restore)
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()
        atexit.register(self.stop)  # SDKs crash if Python ends under a running stream

    def newest(self, after: int) -> tuple[int, Grab] | None:
        """Wait for a frame whose number is above `after`. None once the feed is stopped."""
        deadline = perf_counter() + _DRIVER_TIMEOUT
        with self._changed:
            while not self._stopped.is_set():
                if self._newest and self._newest[0] > after:
                    return self._newest
                if self._failure:
                    raise self._failure
                if perf_counter() > deadline and not self._settings.reconnect:
                    raise self._error(CameraLost("its driver does not answer"))
                self._changed.wait(0.1)  # short, so that Ctrl-C works on Windows too
        return None

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(_FRAME_TIMEOUT)
        if not self._thread.is_alive():  # a driver that is stuck may still log
            self._cleanup.close()
        atexit.unregister(self.stop)

    def _run(self) -> None:
        try:
            while not self._stopped.is_set():
                try:
                    self._stream()
                except CameraLost as cause:
                    if not self._settings.reconnect:
                        raise self._error(cause) from None
                    if not self._is_lost:
                        _log.warning(f"Waiting for the {self._name} camera ({cause})")
                    self._is_lost = True
                    self._stopped.wait(_RETRY)
        except Exception as error:  # raised again in the thread that reads
            with self._changed:
                self._failure = error
                self._changed.notify_all()

    def _stream(self) -> None:
        """Open the camera and publish its frames, until it is lost or the feed is stopped."""
        self._clock.restart()
        deadline = None
        with closing(self._driver(self._settings)) as grabs:
            for grab in grabs:
                now = perf_counter()
                if self._stopped.is_set():
                    return
                if grab:
                    deadline = now + _FRAME_TIMEOUT
                    self._publish(grab, now)
                elif deadline is None:
                    deadline = now + 2 * _FRAME_TIMEOUT
                elif now > deadline:
                    break
        raise CameraLost("it sends no frames")

    def _publish(self, grab: Grab, arrival: float) -> None:
        if self._is_lost:
            _log.warning(f"The {self._name} camera is connected")
            self._is_lost = False
        time = self._clock.time(grab.time, arrival, grab.fps, grab.clock_period)
        if grab.color:
            self._picture = time, grab.color
        elif time - self._picture[0] <= reach(grab.fps):  # colour slows down in dim light
            grab = grab._replace(color=self._picture[1])
        with self._changed:
            self._newest = self._count, grab._replace(time=time)
            self._count += 1
            self._changed.notify_all()

    def _error(self, cause: CameraLost) -> BonecastError:
        if self._advice:
            return BonecastError(
                f"{self._name} {'stopped' if self._count else 'is not there'} ({cause}); "
                f"{self._advice}. `reconnect=True` waits for it"
            )
        if self._count:
            return BonecastError(
                f"the {self._name} camera was unplugged or stopped ({cause}); "
                "check its cable and power, or give `reconnect=True` to wait for it"
            )
        return BonecastError(
            f"cannot start the {self._name} camera ({cause}); "
            "plug it in and close other programs that use it. "
            "On Linux it also needs a udev rule: see docs/cameras.md"
        )


class LiveCamera(Reader):
    """A camera as a reader. Frames are numbered as they arrive, so drops show as gaps.

    Args:
        driver, advice: For a source that is no device: its driver, and what to do if it is lost.
    """

    live = True

    def __init__(
        self, name: str, settings: Settings, driver: Driver | None = None, advice: str = ""
    ) -> None:
        self.path, self.kind = Path(name), "live camera"
        self.nominal = name if name in _NOMINAL else None
        driver = driver or import_module(f"{__package__}.{name}").stream
        self._feed = Feed(name, driver, settings, advice)
        try:
            newest = self._feed.newest(-1)
        except BaseException:
            self.close()
            raise
        assert newest
        grab = newest[1]
        self.camera, self.unit, self.mirrored = grab.camera, grab.unit, grab.mirrored
        self.fps = float(grab.fps)
        self.poses = None if grab.pose is None else "the camera's own"
        self._color_view = grab.color_view

    def find_color(self, depth: Camera, fps: float) -> PlacedCamera | None:
        view = self._color_view
        return view.fit(depth) if isinstance(view, ColorMap) else view

    def frames(self, position: int = 0) -> Frames:
        number = -1
        while newest := self._feed.newest(number):
            number, grab = newest
            stored = Stored(number, grab.time, grab.pixels.view, grab.camera, grab.unit)
            stored = stored._replace(header=grab.header, color=grab.color)
            if grab.pose is not None:
                stored = stored._replace(pose=grab.pose.copy)
            if grab.confidence is not None:
                stored = stored._replace(confidence=grab.confidence.view)
            yield stored

    def locate(self, time: float) -> int:
        return 0

    def owns(self, path: Path) -> bool:
        return False

    def close(self) -> None:
        self._feed.stop()


class SteadyClock:
    """Turns a camera's timestamps into seconds that rise at the real rate.

    The first time is the camera's own, and so are the steps between frames, with wraps removed.
    A step that cannot be true is replaced by the host's, rounded to whole frames.
    """

    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None  # the last frame's time and arrival
        self._offset = 0.0  # time minus timestamp
        self._latency = 0.0  # how much later than the promptest frame the last one arrived
        self._restarted = False

    def restart(self) -> None:
        """The camera was opened again, so its next timestamp is unrelated to the last."""
        self._restarted = True

    def time(self, timestamp: float, arrival: float, fps: float, period: float = math.inf) -> float:
        """The time of the next frame. All values but `fps` are seconds.

        Args:
            timestamp: The frame's time on the camera's clock.
            arrival: When it came, on a monotonic clock of the host.
            fps: The camera's frame rate.
            period: The time after which the camera's clock wraps.
        """
        if self._last:
            last_time, last_arrival = self._last
            elapsed = arrival - last_arrival
            if math.isfinite(period):
                wraps = round((last_time + elapsed - timestamp - self._offset) / period)
                self._offset += wraps * period
            step = timestamp + self._offset - last_time
            if self._restarted or not 0 < step <= elapsed + self._latency + _MAX_LEAD:
                step = max(round(elapsed * fps), 1) / fps
                self._offset = last_time + step - timestamp
            self._latency = max(self._latency + elapsed - step, 0.0)
        self._last, self._restarted = (timestamp + self._offset, arrival), False
        return timestamp + self._offset
