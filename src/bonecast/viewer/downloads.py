"""The files that the page offers: tracks in any format, the report, films and pictures."""

import json
import math
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PIL.Image import Image

from bonecast.drawing.films import Shot, write_film
from bonecast.export import SavedTracks
from bonecast.export.formats import EXTENSIONS
from bonecast.export.selection import Selection
from bonecast.pipeline import Destinations, convert, write_scenes
from bonecast.scene.scene import Scene
from bonecast.system.errors import BonecastError
from bonecast.viewer.frames import Display, camera_view
from bonecast.viewer.playback import SavedPlayback, TrackedPlayback
from bonecast.viewer.session import Session

if TYPE_CHECKING:
    from bonecast.report import Report

_FILMS = {"mp4": ".mp4", "gif": ".gif", "sheet": ".png"}
_ENDINGS: dict[str, str] = dict(EXTENSIONS.items(), report=".report.html", **_FILMS)
_SMALL = 400  # pixels, of a GIF and of each tile of a sheet
_ROUNDING = 0.0005  # seconds, of the time that the page's box shows
_FIELDS = {"`start`": '"From"', "`end`": '"Until"', "`people`": '"Who"'}


def in_dialog_words(error: BonecastError) -> BonecastError:
    """With the dialog's names for its fields, and without advice on options that it lacks."""
    message = re.sub("|".join(_FIELDS), lambda name: _FIELDS[name[0]], str(error))
    return BonecastError(re.sub(r";[^;]*`.*", "", message))


def save_picture(session: Session, position: int, display: Display, folder: Path) -> Path:
    """The camera's view of one frame, at its full size."""
    if not session.store.first <= position < session.store.count:
        raise BonecastError("that frame is not tracked yet; wait until it shows")
    entry = session.with_depth(session.store.entry(position))
    path = folder / f"{_stem(session)}-{entry.scene.index}.png"
    camera_view(session, entry, replace(display, width=None, lettering=0)).save(path)
    return path


def _stem(session: Session) -> str:
    return Path(session.playback.name).stem or "tracks"


class Download:
    """One file of a session's, made once tracking has got to the end of the selection.

    Args:
        check: Raises if the file is no longer wanted.
    """

    def __init__(
        self, session: Session, selection: Selection, display: Display, check: Callable[[], None]
    ) -> None:
        self._session, self._display, self._check = session, display, check
        self._stem = _stem(session)
        store, end = session.store, math.inf if selection.end is None else selection.end
        if not session.playback.live:
            session.wait(end + _ROUNDING, check)
            if session.run.failure and store.last_seconds < end:
                self._stem += "-incomplete"
        dropped = store.read(store.first).seconds if store.count else 0.0  # of a camera's frames
        start, end = (store.snap(time, _ROUNDING) - dropped for time in (selection.start, end))
        selection = replace(selection, start=max(start, 0), end=selection.end and end)
        selection.check(self._scenes())
        self._selection = selection

    def make(self, kind: str, scratch: Path) -> Path:
        """Write it in an empty folder. Several files are zipped."""
        if kind not in _ENDINGS:
            raise BonecastError(f"no download is called {kind!r}; give {', '.join(_ENDINGS)}")
        (folder := scratch / "files").mkdir()
        path = folder / f"{self._stem}{_ENDINGS[kind]}"
        if kind in _FILMS:
            width = None if kind == "mp4" else _SMALL
            write_film(path, self._shots(replace(self._display, width=width, lettering=0)))
        elif kind == "report":
            path.write_bytes(self._report(scratch).to_html().encode(errors="replace"))
        else:
            self._write_tracks(self._selection, path, kind, scratch)
        files = list(folder.iterdir())
        if not files:
            raise BonecastError("nobody is in those frames; choose another span")
        if len(files) == 1:
            return files[0]
        return Path(shutil.make_archive(str(scratch / f"{self._stem}-{kind}"), "zip", folder))

    def report_with_marks(self, scratch: Path) -> Path:
        """JSON for the page: the report's `html`, its file's `name`, and its `marks`."""
        from bonecast.viewer.marks import marks_of

        report, store = self._report(scratch), self._session.store
        oldest = store.entry(store.first)
        marks = marks_of(report.figures, oldest.scene.time - oldest.seconds)
        facts = {"name": self._stem + _ENDINGS["report"], "html": report.to_html(), "marks": marks}
        (path := scratch / "report.json").write_text(json.dumps(facts))
        return path

    def _scenes(self) -> Iterator[Scene]:
        for scene in self._session.store.scenes():
            self._check()
            yield scene

    def _write_tracks(self, selection: Selection, path: Path, kind: str, scratch: Path) -> None:
        """As `bonecast track` or `bonecast convert` would, with the same zones and gestures."""
        session, playback, log = self._session, self._session.playback, self._session.watch_log
        taught = [scratch / f"gesture{n}.npz" for n in range(len(log.gestures))]
        for gesture, file in zip(log.gestures, taught, strict=True):
            gesture.save(file)
        destinations = Destinations(
            files=[path], formats=[kind], zones=log.zones or None, gestures=taught or None
        )
        if isinstance(playback, SavedPlayback):
            convert(playback.saved, destinations, selection=selection)
        elif isinstance(playback, TrackedPlayback):
            about, scenes = playback.about(session.settings), selection(self._scenes())
            if kind == "glb":
                scenes = map(session.builds.given_to, scenes)
            with destinations.open(about) as outputs:
                write_scenes(destinations.play(lambda: scenes, about), outputs)

    def _report(self, scratch: Path) -> "Report":
        from bonecast.report.saved import report_on

        if isinstance(playback := self._session.playback, SavedPlayback):
            saved = playback.saved
        else:
            path = scratch / "tracks.jsonl"
            self._write_tracks(replace(self._selection, start=0), path, "jsonl", scratch)
            saved = SavedTracks(path)
        return report_on(saved, title=playback.name, selection=self._selection)

    def _shots(self, display: Display) -> Iterator[Shot]:
        session, store = self._session, self._session.store
        reader = session.playback.depth_reader()

        def draw(position: int) -> Image:
            entry = store.entry(position)
            entry = session.with_depth(entry, reader) if reader else entry
            return camera_view(session, entry, display, self._selection.people)

        oldest = store.entry(store.first)
        for scene in self._selection(self._scenes()):
            seconds = oldest.seconds + scene.time - oldest.scene.time
            yield seconds, partial(draw, store.locate(seconds))
