"""Live cameras, each read on a thread of its own, so that none can hold up the rest."""

import logging
import math
import threading
from dataclasses import dataclass, replace
from time import perf_counter

from bonecast.scene.frame import DepthFrame
from bonecast.sources import Recording
from bonecast.sources.rig.recording import Moments, Request, RigRecording, open_camera
from bonecast.system.errors import BonecastError

_RETRY = 1.0  # seconds between attempts to open a camera
_SILENT = 1.5  # frame periods without a frame, after which another camera sets the pace
_STALE = 0.2  # seconds behind a moment from which a frame is dropped
_MAX_DRIFT = 5e-4  # seconds a second by which a camera's clock may be slower than the host's

_log = logging.getLogger("bonecast")


@dataclass
class _Feed:
    """One camera's state, which the condition of its `LiveRig` guards."""

    recording: Recording | None = None  # while it is open
    failure: Exception | None = None  # while it is lost
    waiting: DepthFrame | None = None  # its newest frame, until that is taken
    arrival: float = -math.inf


class LiveRig(RigRecording):
    """Times are the host's seconds since opening. A lost camera is tried again every second.

    It is ready once any camera is. It fails once all are lost, unless any has `reconnect`.
    """

    live = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        cameras = self.cameras
        self._is_patient = any(camera.options.get("reconnect") for camera in cameras)
        self._feeds, self._opened = [_Feed() for _ in cameras], perf_counter()
        self._changed, self._stopped = threading.Condition(), threading.Event()
        for n in range(len(cameras)):
            threading.Thread(target=self._read, args=[n], name="bonecast-rig", daemon=True).start()
        try:
            with self._changed:
                while not (ready := [feed.recording for feed in self._feeds if feed.recording]):
                    self._wait(0.1)
        except BaseException:
            self.close()
            raise
        self.camera, self.fps = ready[0].camera, max(recording.fps for recording in ready)

    def frames(self, *, seconds: float = 0.0) -> Moments:
        first, given = None, 0
        while taken := self._next():
            time, moment = taken
            first = time if first is None else first
            if given == 1:  # a wait after the first, as for a tracker to compile, does not count
                first = max(first, time - self._start - seconds - 1 / self.fps)
            if time - first >= self._end:
                return
            if time - first >= self._start + seconds:
                given += 1
                yield moment

    def close(self) -> None:
        with self._changed:
            self._stopped.set()
            recordings = [feed.recording for feed in self._feeds if feed.recording]
        for recording in recordings:
            recording.close()

    def _next(self) -> tuple[float, list[DepthFrame | None]] | None:
        """Wait for a frame of the fastest camera that is not silent. None once closed."""
        with self._changed:
            while not self._stopped.is_set():
                now, rates = perf_counter(), {}
                for n, feed in enumerate(self._feeds):
                    fps = feed.recording.fps if feed.recording else 0
                    if fps and now - feed.arrival < (_STALE if feed.waiting else _SILENT / fps):
                        rates[n] = round(fps)
                if rates and (leading := self._feeds[max(rates, key=rates.__getitem__)].waiting):
                    moment = [feed.waiting for feed in self._feeds]
                    for feed in self._feeds:
                        feed.waiting = None
                    oldest = leading.time - _STALE
                    return leading.time, [f if f and f.time > oldest else None for f in moment]
                self._wait(0.005 if rates else 0.1)
        return None

    def _wait(self, seconds: float) -> None:
        """For news from any camera, but briefly, so that Ctrl-C works on Windows too."""
        failures = [feed.failure for feed in self._feeds if feed.failure]
        for failure in failures:
            if not isinstance(failure, BonecastError):
                raise failure
        if len(failures) == len(self._feeds) and not self._is_patient:
            raise BonecastError(f"no camera of the rig works. Camera 0: {failures[0]}")
        self._changed.wait(seconds)

    def _read(self, n: int) -> None:
        camera, feed = self.cameras[n], self._feeds[n]
        camera = replace(camera, options={**camera.options, "reconnect": False})
        while not self._stopped.is_set():
            try:
                with open_camera(camera) as recording:
                    self._stream(n, recording)
            except Exception as error:  # reported, or raised again in the thread that reads
                with self._changed:
                    if not (feed.failure or self._stopped.is_set()):
                        cause = str(error).partition(";")[0]
                        _log.warning(f"Going on without camera {n} until it works: {cause}")
                    feed.recording, feed.failure = None, error
                    self._changed.notify_all()
                self._stopped.wait(_RETRY)

    def _stream(self, n: int, recording: Recording) -> None:
        """Publish a camera's frames, with its own steps in time from the promptest arrival."""
        feed, offset = self._feeds[n], math.inf
        for frame in recording:
            arrival = perf_counter()
            offset = min(offset + _MAX_DRIFT / recording.fps, arrival - self._opened - frame.time)
            frame.time += offset
            with self._changed:
                if self._stopped.is_set():
                    return
                if feed.failure:
                    _log.warning(f"Camera {n} works again")
                feed.recording, feed.failure = recording, None
                feed.waiting, feed.arrival = frame, arrival
                self._changed.notify_all()
