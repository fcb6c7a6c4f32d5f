"""From a file of tracks to the files of a report."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bonecast.export.files import OutputFile
from bonecast.export.saved import SavedTracks
from bonecast.export.selection import Selection
from bonecast.report.report import Report, make_report
from bonecast.scene.floor import Floor
from bonecast.scene.scene import Scene
from bonecast.scene.track import Track
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among

MAX_SKELETONS = 216_000
"""The most that one report holds: two hours of one person at 30 frames a second."""

_WRITERS = {".html": Report.to_html, ".htm": Report.to_html, ".json": Report.to_json}
_FIX = "report on a part of it with `start` and `end`"


def report_on(
    saved: SavedTracks,
    *,
    title: str | None = None,
    selection: Selection | None = None,
    floor: Floor | None = None,
    smoothing: float = 0.0,
) -> Report:
    """The report on a file, with times counted from its first frame.

    Args:
        title: By default the file's name.
        selection: The people and the stretch of time to keep.
        floor: The camera's place, instead of the saved floor.
        smoothing: Seconds for `smooth_offline`, or 0 for none.

    Raises:
        BonecastError: As `make_report` does, or there are more than `MAX_SKELETONS`.
    """
    selection = selection or Selection()
    if selection.end is None:
        saved.check_fits(_FIX)
    selection.check(saved.sorted())
    scenes: Iterable[Scene] = selection(saved.sorted())
    if floor:
        scenes = (
            (scene.in_space("camera") if scene.floor else scene).replace(floor=floor)
            for scene in scenes
        )
    if smoothing and not saved.about.is_stills:
        from bonecast.tracking.offline import smooth_offline

        scenes = smooth_offline(scenes, smoothing)
    tracks = Track.from_scenes(_limited(scenes, saved.path), replace(saved.about, ahead=None))
    first = next(saved.sorted(), None)
    title = saved.path.name if title is None else title
    return make_report(tracks, title=title, time_origin=first.time if first else None)


def check_outputs(paths: Sequence[Path], source: Path) -> None:
    """Refuse, before any work, what `write_report` cannot write or must not replace."""
    for path in paths:
        if path.suffix.lower() not in _WRITERS:
            raise BonecastError(f"the name {path} tells no format; end it with .html or .json")
        if is_among(path, [source]):
            raise BonecastError(f"{path} is part of the input; choose another output file")
        if path.is_file() or not path.exists():
            OutputFile(path).abandon()


def write_report(report: Report, path: Path) -> None:
    """As a page or as JSON, by the extension. A failure leaves an existing file as it was."""
    content = _WRITERS[path.suffix.lower()](report).encode(errors="replace")
    file = OutputFile(path)
    try:
        file.write(content)
        file.finish()
    finally:
        file.abandon()


def _limited(scenes: Iterable[Scene], path: Path) -> Iterator[Scene]:
    """The scenes, without the motion that a report has no use for."""
    count = 0
    for scene in scenes:
        if (count := count + len(scene.bodies)) > MAX_SKELETONS:
            raise BonecastError(f"{path} holds more than {MAX_SKELETONS:,} skeletons; {_FIX}")
        yield scene.replace(bodies=[replace(body, motion=None) for body in scene.bodies])
