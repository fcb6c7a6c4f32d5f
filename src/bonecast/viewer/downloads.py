"""The files that the page offers: tracks in any format, the report, and films."""

import math
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from PIL.Image import Image

from bonecast.drawing.films import Shot, write_film
from bonecast.export import SavedTracks
from bonecast.export.formats import EXTENSIONS
from bonecast.export.readers.selection import Selection
from bonecast.pipeline import Destinations, convert, write_scenes
from bonecast.system.errors import BonecastError
from bonecast.viewer.display import Display
from bonecast.viewer.playback import SavedPlayback, TrackedPlayback
from bonecast.viewer.session import Session

_FILMS = {"mp4": ".mp4", "gif": ".gif", "sheet": ".png"}
_ENDINGS: dict[str, str] = dict(EXTENSIONS.items(), report=".report.html", **_FILMS)
_SMALL = 400  # pixels, of a GIF and of each tile of a sheet


def make_download(
    session: Session, kind: str, selection: Selection, display: Display, scratch: Path
) -> Path:
    """Write it in an empty folder, once tracking has got that far. Several files are zipped."""
    if kind not in _ENDINGS:
        raise BonecastError(f"no download is called {kind!r}; give one of {', '.join(_ENDINGS)}")
    playback, end = session.playback, math.inf if selection.end is None else selection.end
    if not playback.live:
        session.wait(end)
    elif dropped := session.store.read(session.store.first).seconds:
        start = max(selection.start - dropped, 0)
        selection = replace(selection, start=start, end=end - dropped)
    selection.check(session.store.scenes())
    (folder := scratch / "files").mkdir()
    stem = Path(playback.name).stem or "tracks"
    path = folder / f"{stem}{_ENDINGS[kind]}"
    if kind in _FILMS:
        display = replace(display, width=None if kind == "mp4" else _SMALL)
        write_film(path, _shots(session, selection, display))
    elif kind == "report":
        _write_report(session, selection, path, scratch)
    else:
        _write_tracks(session, selection, path, kind)
    files = list(folder.iterdir())
    if not files:
        raise BonecastError("nobody is in those frames; choose another span")
    if len(files) == 1:
        return files[0]
    return Path(shutil.make_archive(str(scratch / f"{stem}-{kind}"), "zip", folder))


def _write_tracks(session: Session, selection: Selection, path: Path, kind: str) -> None:
    """As `bonecast track` or `bonecast convert` would, with the same zones."""
    playback, zones = session.playback, session.zone_log.zones
    destinations = Destinations(files=[path], formats=[kind], zones=zones or None)
    if isinstance(playback, SavedPlayback):
        convert(playback.saved, destinations, selection=selection)
    elif isinstance(playback, TrackedPlayback):
        about = playback.about(session.settings)
        with destinations.open(about) as outputs:
            write_scenes(
                destinations.play(lambda: selection(session.store.scenes()), about), outputs
            )


def _write_report(session: Session, selection: Selection, path: Path, scratch: Path) -> None:
    from bonecast.report.saved import report_on, write_report

    if isinstance(playback := session.playback, SavedPlayback):
        saved = playback.saved
    else:
        _write_tracks(session, replace(selection, start=0), scratch / "tracks.jsonl", "jsonl")
        saved = SavedTracks(scratch / "tracks.jsonl")
    write_report(report_on(saved, title=playback.name, selection=selection), path)


def _shots(session: Session, selection: Selection, display: Display) -> Iterator[Shot]:
    playback, predictions = session.playback, session.predictions
    store, reader = predictions.store, playback.depth_reader()

    def draw(position: int) -> Image:
        entry = store.entry(position)
        entry = session.with_depth(entry, reader) if reader else entry
        scene, people = predictions.scene(entry, display.method_named()), selection.people
        floor = session.floor_of(entry) or (None if scene.views else entry.ground)
        bodies = [body for body in scene.bodies if not people or body.id in people]
        return playback.picture(
            scene.replace(bodies=bodies, floor=floor), display.look, entry.colours
        )

    oldest, first = store.entry(store.first), None
    for scene in selection(store.scenes()):
        first = first or scene
        position = store.locate(oldest.seconds + scene.time - oldest.scene.time)
        yield scene.time - first.time, partial(draw, position)
