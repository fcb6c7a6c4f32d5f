"""The viewer: at most one open source, and the calls by which pages show and change it."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import sleep
from typing import Any, Self

from bonecast.detection.presets import PRESETS
from bonecast.drawing.palette import JOINT_COLOURS, PEOPLE
from bonecast.events import Zone, Zones, read_zones, zones_as_toml
from bonecast.events.taught.gesture import Gesture
from bonecast.export.formats import WRITTEN
from bonecast.export.selection import Selection
from bonecast.forecast.filters import FILTERS, check_option
from bonecast.forecast.predictor import METHODS
from bonecast.forecast.tells.live import Tells
from bonecast.jit.progress import share_compiled
from bonecast.pipeline import Settings
from bonecast.scene.motion import MAX_SMOOTHING
from bonecast.scene.skeleton import BONES, JOINTS, PARTS
from bonecast.sources.live.driver import CAMERAS
from bonecast.system.errors import BonecastError
from bonecast.viewer import plots
from bonecast.viewer.downloads import Download, in_dialog_words, save_picture
from bonecast.viewer.frames import Display, frame_parts
from bonecast.viewer.library import Library, connected_cameras
from bonecast.viewer.playback import Playback, TrackedPlayback
from bonecast.viewer.server import Attachment, Parts, PrivateServer
from bonecast.viewer.session import Compiling, Session
from bonecast.viewer.teaching import Teacher
from bonecast.viewer.watching import plain_zone, zone_from

Opener = Callable[[], Playback]

_CALLS = (
    *("constants", "state", "frame", "plots", "retrack", "zones", "zones_file"),
    *("download", "picture", "report", "folder", "cameras", "open", "retry", "record"),
    *("learn", "perform", "cancel", "forget", "gesture_file"),
)
_SILENCE = 1.5  # seconds without a frame, after which a camera counts as missing
_ROUNDING = 0.005  # seconds, of the times that the page shows

_log = logging.getLogger("bonecast")


class Viewer:
    """Takes its port at once, and serves the page from `start` to the end of a `with` block.

    Args:
        open_source: Opens what a page has chosen: a path, or a camera's name and a colon.
        open_demo: Opens the bundled clip.
        folder: Where pages may open and make recordings, if the server is on loopback.
        share_cameras: Let pages open cameras even if it is not.
        share_color: Let pages see any colour that a source has, even if it is not.
        zones, gestures: Those that it starts with.
        display, paused: How a page starts.
        explain: Words for the page, for an error of the library's.

    Raises:
        BonecastError: It cannot listen at this address.
    """

    def __init__(
        self,
        open_source: Callable[[str], Playback],
        open_demo: Opener,
        *,
        host: str,
        port: int,
        folder: Path,
        share_cameras: bool = False,
        share_color: bool = False,
        settings: Settings | None = None,
        tells: Tells | None = None,
        zones: Sequence[Zone] = (),
        gestures: Sequence[Gesture] = (),
        display: Display | None = None,
        paused: bool = False,
        explain: Callable[[Exception], str] = str,
    ) -> None:
        self._open_source, self._open_demo, self._explain = open_source, open_demo, explain
        self._settings, self._tells = settings or Settings(), tells
        self._watched, self._teacher = zones, Teacher(gestures, self._watch)
        self._display, self._paused = display or Display(), paused
        self.session: Session | None = None
        self._reopen: Opener | None = None
        self._downloading: list[Session] = []  # once for each file that is being made
        self._lock, self._probing = threading.Lock(), threading.Lock()
        self._asked = self._opened = self._runs = 0
        self.server = PrivateServer(host, port)
        self._compiling = Compiling()
        self._library = Library(folder) if self.server.is_local else None
        self._has_cameras = share_cameras or self.server.is_local
        self._has_color = share_color or self.server.is_local

    def start(self) -> None:
        """Answer pages. Until then, one that is still open cannot take a camera from `show`."""
        self.server.start({name: getattr(self, f"_{name}") for name in _CALLS}, self._explain)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.server.stop()
        self._compiling.close()
        self._teacher.cancel()
        for session in filter(None, {self.session, *self._downloading}):
            session.close()

    @property
    def failure(self) -> Exception | None:
        """What has ended the open source early."""
        return self.session.run.failure if self.session else None

    def show(self, opener: Opener, settings: Settings | None = None) -> Session:
        """Open a source in place of the present one, once it has given its first frame.

        Raises what prevents that frame, and then leaves the present one as it is.

        Args:
            settings: New ones, with which `opener` gives the present source again.
        """
        self._asked = asked = self._asked + 1
        session = Session(opener(), settings or self._settings, self._tells)
        left: Session | None = session
        try:
            session.wait(0)
            if session.run.failure and not session.store.count:
                raise session.run.failure
            with self._lock:
                if asked == self._asked:  # else another was chosen while this one was opening
                    left, self.session, self._reopen = self.session, session, opener
                    self._settings = session.settings
                    self._opened += settings is None
                    self._runs += 1
                    session.watch(self._watched, self._teacher.gestures)
        finally:
            if left:
                self._let_go(left)
        return session

    def run(self) -> None:
        """Report each failure of a source, until Ctrl-C."""
        reported = None
        while self.server.is_serving:
            if (failure := self.failure) and failure is not reported:
                if not isinstance(failure, BonecastError | OSError):
                    raise failure
                _log.error(f"error: {failure}")
                reported = failure
            sleep(0.1)  # short, so that Ctrl-C works on Windows too

    def _constants(self) -> dict[str, Any]:
        """What a page needs to know once."""
        return {
            "joints": JOINTS,
            "bones": BONES,
            "parts": PARTS,
            "angles": plots.ANGLES,
            "span": plots.SPAN,
            "methods": METHODS,
            "decays": {name: f.decay for name, f in FILTERS.items() if hasattr(f, "decay")},
            "formats": {one.name: f"{one.endings[0]}: {one.use}" for one in WRITTEN},
            "personColours": PEOPLE,
            "jointColours": JOINT_COLOURS.tolist(),
            "presets": list(PRESETS),
            "maxSmoothing": MAX_SMOOTHING,
            "display": vars(self._display),
            "paused": self._paused,
            "hasFiles": self._library is not None,
            "hasCameras": self._has_cameras,
        }

    def _state(self) -> dict[str, Any]:
        """The open source, and how far it is tracked. `source` and `run` count changes, from 0."""
        with self._lock:
            session, source, runs = self.session, self._opened, self._runs
        state: dict[str, Any] = {"source": source, "run": runs, "compiled": share_compiled()}
        state["isCompiling"] = self._compiling.is_on
        if session is None:
            return state
        playback, run, store = session.playback, session.run, session.store
        is_over, count = run.is_over, store.count
        teaching, log = self._teacher.state, session.watch_log  # a lesson ends after its result
        fired = log.timeline.counts()
        start = store.entry(store.first).seconds if count else 0.0
        end = max(store.last_seconds, 0 if is_over else playback.duration or 0)
        return state | {
            "name": playback.name,
            "isLive": playback.live and not is_over,
            "isStills": playback.is_stills,
            "hasDepth": playback.has_depth,
            "hasColor": session.has_color and self._has_color,
            "isOver": is_over,
            "isMissing": playback.live and not is_over and run.silence > _SILENCE,
            "failure": run.failure and self._explain(run.failure),
            "count": count,
            "total": playback.count,
            "start": start,
            "tracked": store.last_seconds,
            "end": end,
            "most": store.most,
            "people": store.timeline.people(),
            "stays": store.timeline.stays(start, end),
            "events": session.events(start, end, is_joined=True),
            "zones": list(map(plain_zone, log.zones)),
            "gestures": [
                {"name": one.name, "words": one.description, "count": fired.get(one.name, 0)}
                for one in log.gestures
            ],
            **teaching,
            "smoothing": session.settings.smoothing,
            "preset": session.settings.preset,
            "stages": run.stages,
            "recorder": session.recorder.state,
        }

    def _frame(
        self,
        display: dict[str, Any],
        seconds: float | None = None,
        position: int | None = None,
        after: int = -1,
    ) -> Parts:
        """The stored frame at a time or position, or else the newest `after` a position."""
        session = self._present()
        store = session.store
        is_early = session.is_before(seconds, position)  # first, since tracking goes on meanwhile
        if seconds is not None:
            position = store.locate(store.snap(seconds, _ROUNDING))
        elif position is None:
            position = session.hold_newest(after)
        if position is None or not store.count:
            return Parts(None, [])
        position = min(max(position, store.first), store.count - 1)
        return frame_parts(session, position, self._allowed(display), is_early=is_early)

    def _plots(self, display: dict[str, Any], position: int) -> dict[str, Any] | None:
        session = self._present()
        store = session.store
        if session.playback.is_stills or not store.first <= position < store.count:
            return None
        entry = store.entry(position)
        ground = session.floor_of(entry) or entry.ground
        shown, is_offline = self._allowed(display), session.playback.is_offline
        return plots.plots(session.predictions, position, ground, shown, is_offline=is_offline)

    def _retrack(self, smoothing: float, preset: str) -> None:
        """Track a recording again from its start, or a camera from now on."""
        check_option("the smoothing", smoothing, 0, MAX_SMOOTHING)
        with self._lock:
            session, reopen = self._present(), self._reopen
            settings = replace(self._settings, smoothing=smoothing, preset=preset)
            if session.playback.live:
                self._settings = settings
                session.retrack(settings)
        if reopen and not session.playback.live:
            self.show(reopen, settings)

    def _zones(self, zones: list[dict[str, Any]]) -> None:
        """Replace the zones, for this source and later ones."""
        self._watch(list(map(zone_from, zones)))

    def _zones_file(self) -> str:
        return zones_as_toml(self._watched)

    def _download(
        self,
        kind: str,
        display: dict[str, Any],
        person: int | None = None,
        start: float = 0.0,
        end: float | None = None,
    ) -> Attachment:
        def make(folder: Path, check: Callable[[], None]) -> Path:
            with self._kept_open() as session:
                people = None if person is None else [person]
                selection = Selection(people=people, start=start, end=end)
                download = Download(session, selection, self._allowed(display), check)
                return download.make(kind, folder)

        return Attachment(make)

    def _report(self) -> Attachment:
        """On everybody and the whole source, to be shown in the page."""

        def make(folder: Path, check: Callable[[], None]) -> Path:
            with self._kept_open() as session:
                return Download(session, Selection(), Display(), check).report_with_marks(folder)

        return Attachment(make)

    def _picture(self, display: dict[str, Any], position: int) -> Attachment:
        save = partial(save_picture, self._present(), position, self._allowed(display))
        return Attachment(lambda folder, _: save(folder))

    def _learn(self, name: str, spans: list[list[float]], held: bool | None = None) -> None:
        self._teacher.learn(self._present(), name, spans, held)

    def _perform(self, name: str, takes: int, seconds: float, held: bool | None = None) -> None:
        self._teacher.perform(self._present(), name, takes, seconds, held)

    def _cancel(self) -> None:
        self._teacher.cancel()

    def _forget(self, name: str) -> None:
        self._teacher.forget(name)

    def _gesture_file(self, name: str) -> Attachment:
        return Attachment(lambda folder, _: self._teacher.save(name, folder))

    def _folder(self, path: str) -> dict[str, Any]:
        return self._files().listing(path)

    def _cameras(self) -> list[str]:
        if not self._has_cameras:
            return []
        with self._probing:
            return connected_cameras(self._camera_in_use())

    def _open(self, kind: str, name: str = "") -> None:
        if kind == "demo":
            self.show(self._open_demo)
        elif kind == "zones":  # beside the present ones, but in place of any of the same name
            zones = [*self._watched, *read_zones(self._files().find(name))]
            self._watch(list({zone.name: zone for zone in zones}.values()))
        elif kind == "gesture":
            self._teacher.add(Gesture.load(self._files().find(name)))
        elif kind != "camera":
            self.show(partial(self._open_source, str(self._files().find(name))))
        elif not (self._has_cameras and name in CAMERAS):
            raise BonecastError(f"no camera {name!r} is offered; give it to 'bonecast view'")
        elif name != self._camera_in_use():
            self.show(partial(self._open_source, f"{name}:"))

    def _retry(self) -> None:
        """Open a source that has failed again."""
        if self.failure and self._reopen:
            self.show(self._reopen)

    def _record(self, on: bool) -> None:
        session, folder = self._present(), self._files().root
        if not on:
            session.recorder.stop()
        elif isinstance(playback := session.playback, TrackedPlayback) and playback.live:
            session.recorder.start(folder, playback.recording)
        else:
            raise BonecastError("only a camera can be recorded; open one first")

    def _watch(self, zones: list[Zone] | None = None) -> None:
        """Watch for the teacher's gestures, and for other zones if any are given."""
        with self._lock:
            if zones is not None:
                self._watched = Zones(zones).zones  # checked together
            if self.session:
                self.session.watch(self._watched, self._teacher.gestures)

    def _allowed(self, display: dict[str, Any]) -> Display:
        """What a page asks to see, less any colour that it may not have."""
        return Display(**display) if self._has_color else Display(**display).without_color()

    @contextmanager
    def _kept_open(self) -> Iterator[Session]:
        """The present session, for a download, whatever is opened meanwhile."""
        with self._lock:
            self._downloading.append(session := self._present())
        try:
            yield session
        except BonecastError as error:
            raise in_dialog_words(error) from None
        finally:
            with self._lock:
                self._downloading.remove(session)
            self._let_go(session)

    def _let_go(self, session: Session) -> None:
        """Close a session that is no longer shown. A recording runs on for its downloads."""
        with self._lock:
            is_needed = session in self._downloading and not session.playback.live
            if is_needed or session is self.session:
                return
        session.close()

    def _camera_in_use(self) -> str | None:
        session = self.session
        if session and session.playback.live and not session.run.is_over:
            return session.playback.name
        return None

    def _present(self) -> Session:
        if self.session is None:
            raise BonecastError("nothing is open; choose a source")
        return self.session

    def _files(self) -> Library:
        if self._library is None:
            raise BonecastError(
                "other machines can reach this viewer, so it opens and makes no files; "
                "leave out `host`"
            )
        return self._library
