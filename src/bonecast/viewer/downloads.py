"""The files that the page offers: tracks in any format, the report, and films."""

import math
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from PIL.Image import Image

from bonecast.drawing.films import Shot, write_film
from bonecast.export import SavedTracks
from bonecast.export.formats import EXTENSIONS
from bonecast.export.selection import Selection
from bonecast.pipeline import Destinations, convert, write_scenes
from bonecast.scene.scene import Scene
from bonecast.system.errors import BonecastError
from bonecast.viewer.frames import Display
from bonecast.viewer.playback import SavedPlayback, TrackedPlayback
from bonecast.viewer.session import Session

_FILMS = {"mp4": ".mp4", "gif": ".gif", "sheet": ".png"}
_ENDINGS: dict[str, str] = dict(EXTENSIONS.items(), report=".report.html", **_FILMS)
_SMALL = 400  # pixels, of a GIF and of each tile of a sheet


class Download:
    """One file of a session's, made once tracking has got to the end of the selection.

    Args:
        check: Raises if the file is no longer wanted.
    """

    def __init__(
        self, session: Session, selection: Selection, display: Display, check: Callable[[], None]
    ) -> None:
        self._session, self._display, self._check = session, display, check
        self._stem = Path(session.playback.name).stem or "tracks"
        store, end = session.store, math.inf if selection.end is None else selection.end
        if not session.playback.live:
            session.wait(end, check)
            if session.run.failure and store.last_seconds < end:
                self._stem += "-incomplete"
        elif dropped := store.read(store.first).seconds:
            start = max(selection.start - dropped, 0)
            selection = replace(selection, start=start, end=end - dropped)
        selection.check(self._scenes())
        self._selection = selection

    def make(self, kind: str, scratch: Path) -> Path:
        """Write it in an empty folder. Several files are zipped."""
        if kind not in _ENDINGS:
            raise BonecastError(f"no download is called {kind!r}; give {', '.join(_ENDINGS)}")
        (folder := scratch / "files").mkdir()
        path = folder / f"{self._stem}{_ENDINGS[kind]}"
        if kind in _FILMS:
            display = replace(self._display, width=None if kind == "mp4" else _SMALL)
            write_film(path, self._shots(display))
        elif kind == "report":
            self._write_report(path, scratch)
        else:
            self._write_tracks(self._selection, path, kind)
        files = list(folder.iterdir())
        if not files:
            raise BonecastError("nobody is in those frames; choose another span")
        if len(files) == 1:
            return files[0]
        return Path(shutil.make_archive(str(scratch / f"{self._stem}-{kind}"), "zip", folder))

    def _scenes(self) -> Iterator[Scene]:
        for scene in self._session.store.scenes():
            self._check()
            yield scene

    def _write_tracks(self, selection: Selection, path: Path, kind: str) -> None:
        """As `bonecast track` or `bonecast convert` would, with the same zones."""
        playback, zones = self._session.playback, self._session.zone_log.zones
        destinations = Destinations(files=[path], formats=[kind], zones=zones or None)
        if isinstance(playback, SavedPlayback):
            convert(playback.saved, destinations, selection=selection)
        elif isinstance(playback, TrackedPlayback):
            about = playback.about(self._session.settings)
            with destinations.open(about) as outputs:
                write_scenes(destinations.play(lambda: selection(self._scenes()), about), outputs)

    def _write_report(self, path: Path, scratch: Path) -> None:
        from bonecast.report.saved import report_on, write_report

        if isinstance(playback := self._session.playback, SavedPlayback):
            saved = playback.saved
        else:
            self._write_tracks(replace(self._selection, start=0), scratch / "tracks.jsonl", "jsonl")
            saved = SavedTracks(scratch / "tracks.jsonl")
        write_report(report_on(saved, title=playback.name, selection=self._selection), path)

    def _shots(self, display: Display) -> Iterator[Shot]:
        session, people = self._session, self._selection.people
        playback, store = session.playback, session.store
        reader = playback.depth_reader()

        def draw(position: int) -> Image:
            entry = store.entry(position)
            entry = session.with_depth(entry, reader) if reader else entry
            scene = session.predictions.scene(entry, display.method_named())
            floor = session.floor_of(entry) or (None if scene.views else entry.ground)
            bodies = [body for body in scene.bodies if not people or body.id in people]
            return playback.picture(
                scene.replace(bodies=bodies, floor=floor), display.look, entry.colours
            )

        oldest, first = store.entry(store.first), None
        for scene in self._selection(self._scenes()):
            first = first or scene
            position = store.locate(oldest.seconds + scene.time - oldest.scene.time)
            yield scene.time - first.time, partial(draw, position)
