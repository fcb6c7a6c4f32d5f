"""From recordings and files of tracks to the files of a report."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from bonecast.export.files import OutputFile
from bonecast.export.saved import SavedTracks, holds_skeletons
from bonecast.export.selection import Selection
from bonecast.report.cohort import cohort_table, compare_visits, is_cohort_table
from bonecast.report.report import Report, make_report
from bonecast.scene.floor import Floor
from bonecast.scene.motion import SMOOTHING
from bonecast.scene.scene import Scene
from bonecast.scene.track import About, Track
from bonecast.sources import Recording
from bonecast.sources.formats import may_hold_depth
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among

MAX_SKELETONS = 216_000
"""The most that one report holds: two hours of one person at 30 frames a second."""

_MOST_INPUTS = {".html": 2, ".htm": 2, ".json": 1, ".csv": float("inf")}
_FIX = "report on a part of it with `start` and `end`"


def is_depth(path: Path) -> bool:
    """Whether it is a recording, rather than tracks, which may have any name."""
    return may_hold_depth(path) and not (path.is_file() and holds_skeletons(path))


def report_on(
    saved: SavedTracks | Recording,
    *,
    title: str | None = None,
    selection: Selection | None = None,
    floor: Floor | None = None,
    smoothing: float | None = None,
) -> Report:
    """The report on a file of tracks or on a depth recording, with times from its first frame.

    Args:
        title: By default the file's name.
        selection: The people and the stretch of time to keep.
        floor: The camera's place, instead of the saved or found floor.
        smoothing: Seconds for `smooth_offline`, or 0 for none. By default only depth is smoothed.

    Raises:
        BonecastError: As `make_report` does, or there are more than `MAX_SKELETONS`.
    """
    selection = selection or Selection()
    if isinstance(saved, SavedTracks):
        if selection.end is None:
            saved.check_fits(_FIX)
        selection.check(saved.sorted())
        every, about = saved.sorted(), replace(saved.about, ahead=None)
    else:
        every, about = _tracked(saved, selection), About(fps=saved.fps)
        smoothing = SMOOTHING if smoothing is None else smoothing
    first = next(every, None)
    scenes: Iterable[Scene] = selection(chain([first] if first else [], every))
    if floor:
        scenes = (
            (scene.in_space("camera") if scene.floor else scene).with_start_floor(floor)
            for scene in scenes
        )
    if smoothing and not about.is_stills:
        from bonecast.tracking.offline import smooth_offline

        scenes = smooth_offline(scenes, smoothing)
    tracks = Track.from_scenes(_limited(scenes, saved.path), about)
    title = saved.path.absolute().name if title is None else title
    return make_report(tracks, title=title, time_origin=first.time if first else None)


def check_outputs(paths: Sequence[Path], count: int, sources: Sequence[Path]) -> None:
    """Refuse, before any work, what so many reports cannot be written to or must not replace."""
    for source in sources:
        if not source.exists():
            raise BonecastError(f"{source} does not exist; give a recording or a file of tracks")
    for path in paths:
        if (most := _MOST_INPUTS.get(path.suffix.lower())) is None:
            raise BonecastError(
                f"the name {path} tells no format; end it with .html, .json or .csv"
            )
        if count > most:
            raise BonecastError(
                f"{path} cannot hold {count} recordings; give .csv for a cohort, .html for two "
                "visits, or no output file for a report beside each"
            )
        if is_among(path, sources):
            raise BonecastError(f"{path} is part of the input; choose another output file")
        if path.suffix.lower() == ".csv" and path.is_file() and not is_cohort_table(path):
            raise BonecastError(f"{path} holds something else than a report; choose another name")
        if path.is_file() or not path.exists():
            OutputFile(path).abandon()


def write_reports(
    reports: Iterable[Report], paths: Sequence[Path], *, title: str | None = None
) -> None:
    """By each extension, as `check_outputs` allows. A failure leaves old files as they were.

    Args:
        title: Of a page that compares two reports.
    """
    kinds = [path.suffix.lower() for path in paths]
    held = [] if set(kinds) == {".csv"} else list(reports)
    texts = {}
    for kind in set(kinds):
        if kind == ".csv":
            texts[kind] = cohort_table(held or reports)
        elif len(held) == 1:
            texts[kind] = held[0].to_json() if kind == ".json" else held[0].to_html()
        else:
            texts[kind] = compare_visits(*held, title=title)
    for path, kind in zip(paths, kinds, strict=True):
        file = OutputFile(path)
        try:
            file.write(texts[kind].encode(errors="replace"))
            file.finish()
        finally:
            file.abandon()


def _tracked(recording: Recording, selection: Selection) -> Iterator[Scene]:
    """Unsmoothed, and without the images."""
    from bonecast.pipeline import Settings, track_scenes

    if recording.live and selection.end is None:
        raise BonecastError(f"{recording.path} is a live camera; record it first")
    return (scene.without_frame() for scene in track_scenes(recording, Settings(smoothing=0)))


def _limited(scenes: Iterable[Scene], path: Path) -> Iterator[Scene]:
    """The scenes, without the motion that a report has no use for."""
    count = 0
    for scene in scenes:
        if (count := count + len(scene.bodies)) > MAX_SKELETONS:
            raise BonecastError(f"{path} holds more than {MAX_SKELETONS:,} skeletons; {_FIX}")
        yield scene.replace(bodies=[replace(body, motion=None) for body in scene.bodies])
