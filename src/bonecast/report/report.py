"""A report on everybody in a recording."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from itertools import compress

import numpy as np

from bonecast.report.figures import person_figures
from bonecast.report.page import page
from bonecast.report.plain import Figures
from bonecast.scene.anatomy import check_skeletons
from bonecast.scene.motion import SAME_TIME
from bonecast.scene.track import Track
from bonecast.system.errors import BonecastError

FORMAT, VERSION = "bonecast-report", 1
_FEWEST_FRAMES = 3
_LEAST_NEW_TIMES = 0.95  # of the frames. With fewer, the clock is too coarse to go by


@dataclass(frozen=True, repr=False)
class Report:
    """The same figures as a page and as JSON.

    Attributes:
        figures: Plain data, with an entry in `figures["people"]` for each person.
    """

    figures: Figures

    def to_html(self) -> str:
        """One page that loads nothing else, and runs no script."""
        return page(self.figures)

    def to_json(self) -> str:
        return json.dumps(self.figures, separators=(",", ":"), allow_nan=False) + "\n"


def make_report(
    tracks: Track | Iterable[Track] | Mapping[int, Track],
    *,
    title: str = "Movement report",
    time_origin: float | None = None,
) -> Report:
    """What each person does, with the tests, transfers, gait, repetitions and ranges in that.

    Tracks in the camera's axes go by their floors, or else by how the person stands.

    Args:
        time_origin: The time that counts as 0. By default, when somebody first appears.

    Raises:
        BonecastError: Nobody is in three frames, they are stills, or times do not rise.
    """
    given = tracks.values() if isinstance(tracks, Mapping) else tracks
    people = [given] if isinstance(given, Track) else list(given)
    people = [track for track in map(_checked, people) if len(track) >= _FEWEST_FRAMES]
    if not people:
        raise BonecastError(
            f"nobody is in {_FEWEST_FRAMES} frames or more, so there is no movement to report"
        )
    start = min(float(track.times[0]) for track in people) if time_origin is None else time_origin
    return Report(
        {
            "format": FORMAT,
            "version": VERSION,
            "bonecast": version("bonecast"),
            "title": title,
            "time_origin": start,
            "people": [person_figures(track, start) for track in people],
        }
    )


def _checked(track: Track) -> Track:
    """The track without the odd frame that repeats a time, as some cameras' clocks do."""
    check_skeletons(track.positions)
    if track.about.is_stills:
        raise BonecastError(
            "these are unrelated stills, which show no movement; track them with `rate` if they "
            "are a video"
        )
    steps = np.diff(track.times, prepend=-np.inf)
    is_new = steps > SAME_TIME
    if is_new.all():
        return track
    if not (steps >= -SAME_TIME).all() or is_new.mean() < _LEAST_NEW_TIMES:
        raise BonecastError(
            f"person {track.person}'s time does not rise at frame {track.frames[is_new.argmin()]}; "
            "give each frame its own time, in seconds"
        )
    return Track.from_scenes(compress(track.scenes(), is_new))[track.person]
