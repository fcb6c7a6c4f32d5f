"""The one reader of skeleton tracks, whichever format, unit and axes they are in."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np

from bonecast.events import with_events
from bonecast.export.formats import format_in, format_named
from bonecast.export.formats.axes import Axes, checked_layout, find_axes
from bonecast.export.formats.contents import Contents, Hints
from bonecast.export.formats.csv import is_csv_in_order, open_csv
from bonecast.export.formats.npy import map_array
from bonecast.export.writer import Destination
from bonecast.scene.anatomy import bone_lengths, lost_joints
from bonecast.scene.body import Body
from bonecast.scene.levelling import Leveller, is_same_turn
from bonecast.scene.motion import LONG_GAP, SAME_TIME
from bonecast.scene.scene import Scene, Space
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.scene.table import FARTHEST
from bonecast.scene.timestamps import matching_unit, to_seconds, typical_step
from bonecast.scene.track import About, Track
from bonecast.system.errors import BonecastError
from bonecast.system.files import text_errors

MAX_BYTES = 500_000_000
"""The largest file that a command holds whole."""

_RIGID = 1e-6  # metres
_FIRST_SCENES = 120  # by which a file's times, unit and axes are judged


class SavedTracks:
    """The scenes in a CSV, JSON Lines, TRC, C3D, BVH, Azure Kinect JSON or `.npy` file.

    They come in metres and seconds, with joints in the order of `JOINTS`. Each iteration starts
    over. Only BVH is held whole, so a CSV's rows must be in the order of their frames. Events
    are those that the file holds, or else those that its skeletons show.

    Args:
        layout: The axes of a file that does not state them: "camera", "world", "z_up", or a
            Kinect's "v1", "v2" or "azure". By default they are found from the skeletons.
        fps: The frame rate of a `.npy` file, by default 30, and of one whose times are of no use.
        bvh_unit: Metres in a BVH file's unit. By default it is found from the length of a leg.

    Raises:
        BonecastError: The file cannot be read, or a value is wrong or ambiguous.
    """

    def __init__(
        self,
        path: Destination,
        *,
        layout: str | None = None,
        fps: float | None = None,
        bvh_unit: float | None = None,
    ) -> None:
        if fps is not None and not 0.01 <= fps <= 1000:
            raise BonecastError(f"`fps` is {fps:g}; give frames a second, from 0.01 to 1000")
        if bvh_unit is not None and not 0 < bvh_unit < math.inf:
            raise BonecastError(f"`bvh_unit` is {bvh_unit:g}; give metres, such as 0.01")
        self.path, self._hints = Path(path), Hints(checked_layout(layout), fps, bvh_unit)
        if self.path.exists() and not self.path.is_file():
            raise BonecastError(f"{path} is not a plain file; give a file of tracks")
        with text_errors(self.path), self.path.open("rb") as file:
            self.format = format_in(self.path, file.read(4096))
        self._contents = self.format.read(self.path, self._hints)
        self.about: About = self._contents.about

    def __iter__(self) -> Iterator[Scene]:
        return self._scenes(self._contents)

    def sorted(self) -> Iterator[Scene]:
        """The scenes, however a spreadsheet has ordered the rows.

        A CSV is read through first. If it is out of order it is held whole, up to `MAX_BYTES`.
        """
        if self._is_in_order:
            return iter(self)
        self.check_fits("sort its rows by frame, or split it")
        return self._scenes(open_csv(self.path, self._hints, any_order=True))

    @cached_property
    def is_offline(self) -> bool:
        """Whether `smooth_offline` made the positions.

        Older files do not all say so, but only that fit gives a tracker's bones one exact length.
        """
        if self.about.is_offline or not self.format.has_floor:
            return self.about.is_offline
        bodies: list[Body] = []
        with suppress(BonecastError):  # reading the scenes reports it
            everybody = (body for scene in self.sorted() for body in scene.bodies)
            bodies.extend(islice(everybody, _FIRST_SCENES))
        if len(own := [body for body in bodies if body.id == bodies[0].id]) < 2:
            return False
        positions, confidence = np.array([b.positions for b in own]), [b.confidence for b in own]
        changes = [
            np.ptp(np.nan_to_num(values), axis=0).max()
            for values in (bone_lengths(positions), positions, confidence)
        ]
        return bool(changes[0] < _RIGID < min(changes[1:]))

    def check_causal(self) -> None:
        """Refuse tracks that have seen the future, for whatever judges or learns predictions."""
        if self.is_offline:
            raise BonecastError(
                f"{self.path} was smoothed offline, so each pose draws on later frames and would "
                "flatter any prediction; give tracks that were made without `smooth=offline`"
            )

    def check_fits(self, fix: str = "split it") -> None:
        """Refuse a file that is too large to hold whole."""
        if self.path.stat().st_size > MAX_BYTES:
            raise BonecastError(f"{self.path} is larger than {MAX_BYTES // 10**6} MB; {fix}")

    @cached_property
    def _is_in_order(self) -> bool:
        return self.format.name != "csv" or is_csv_in_order(self.path)

    def _scenes(self, contents: Contents) -> Iterator[Scene]:
        scenes = self._settled(contents)
        return scenes if self.about.is_stills else with_events(scenes)

    def _settled(self, contents: Contents) -> Iterator[Scene]:
        """The file's scenes in our units and axes, which its first scenes tell."""
        scenes, first, failure = contents.scenes(), list[Scene](), None
        try:
            first.extend(islice(scenes, _FIRST_SCENES))
        except BonecastError as error:  # the frames before a fault are still good
            failure = error
        try:
            clock = None
            if contents.has_times and not self.about.is_stills:
                clock = find_clock(first, self.path, self.about.fps, self._hints.fps)
            axes = self._find_axes(contents, first)
        except BonecastError as error:
            raise failure or error from None
        latest = -math.inf
        for scene in chain(first, scenes):
            time = clock(scene) if clock else scene.time
            if time < latest - SAME_TIME and not self.about.is_stills:
                raise BonecastError(
                    f"{self.path}: time runs backwards at frame {scene.index}; "
                    "keep one recording in a file"
                )
            latest = time
            bodies = [self._in_metres(body, axes, scene) for body in scene.bodies]
            yield scene.replace(time=time, bodies=bodies, space=axes.space if axes else scene.space)
        if failure:
            raise failure

    def _find_axes(self, contents: Contents, first: list[Scene]) -> Axes | None:
        if contents.usual_space is None:
            return None
        if (poses := contents.sample) is None:
            listed = [body.positions for scene in first for body in scene.bodies]
            poses = np.reshape(listed, (-1, JOINT_COUNT, 3))
        return find_axes(
            poses, self.path, self._hints.layout, contents.usual_space, contents.kinect
        )

    def _in_metres(self, body: Body, axes: Axes | None, scene: Scene) -> Body:
        if axes and not np.array_equal(axes.matrix, np.eye(3)):
            body = body.transformed(axes.matrix, np.zeros(3))
        is_fixed, sizes = scene.travel is None and scene.start is None, np.abs(body.positions)
        if is_fixed and np.count_nonzero(sizes > FARTHEST):
            raise BonecastError(
                f"{self.path}: frame {scene.index} has a joint over {FARTHEST:g} m away; keep to "
                "one unit, and check that a spreadsheet kept the decimal mark"
            )
        if np.count_nonzero(sizes) == sizes.size or not (lost := lost_joints(sizes)).any():
            return body
        return replace(
            body,
            positions=np.where(lost[:, None], np.nan, body.positions),
            confidence=np.where(lost, np.nan, body.confidence),
            seen=body.seen & ~lost,
        )


def read_tracks(
    path: str | os.PathLike[str],
    *,
    space: Space | None = None,
    layout: str | None = None,
    fps: float | None = None,
    bvh_unit: float | None = None,
) -> dict[int, Track]:
    """Read any file that `SavedTracks` does into one `Track` per person, by rising number.

    A CSV's rows and columns may come in any order. Unknown columns and keys are ignored.

    Args:
        space: The axes to give positions in, instead of the file's own.
        layout, fps, bvh_unit: See `SavedTracks`.

    Raises:
        BonecastError: The file cannot be read, a value is wrong or ambiguous, or a change of
            space lacks the floor.
    """
    saved = SavedTracks(path, layout=layout, fps=fps, bvh_unit=bvh_unit)
    scenes = (scene.in_space(space or scene.space) for scene in saved.sorted())
    return Track.from_scenes(scenes, saved.about)


def holds_skeletons(path: Path) -> bool:
    """Whether it is a file for `SavedTracks`, rather than a source of depth."""
    if path.suffix.lower() == ".npy":
        return path.is_file() and map_array(path).shape[-1:] == (3,)
    return format_named(path) is not None


_FIX = "give times in seconds with all their decimals, or `fps` to time the frames by their numbers"


def find_clock(
    first: Sequence[Scene], path: Path, stated_fps: float | None, fps: float | None
) -> Callable[[Scene], float]:
    """A function that gives the time in seconds of any of the file's scenes.

    Args:
        first: The file's first scenes, with their times in whatever unit.
        stated_fps: The rate in the file's header, if any.
        fps: The user's rate. It times the frames if their own times are of no use.
    """
    timestamps = np.array([scene.time for scene in first])
    numbers = [scene.index for scene in first]
    if fps and (step := typical_step(timestamps, numbers)) and matching_unit(step, fps):
        stated_fps = fps
    try:
        seconds = to_seconds(timestamps, path, _FIX, fps=stated_fps, numbers=numbers)
    except BonecastError:
        if not (rate := fps):
            raise
        return lambda scene: scene.index / rate
    size = np.abs(seconds).sum()
    ticks = float(f"{np.abs(timestamps).sum() / size:.12g}") if size else 1.0  # in a second
    return lambda scene: scene.time / ticks


@dataclass(frozen=True)
class MotionReader:
    """The options of `SavedTracks`, for many files. `video` and `tracks` refuse stills."""

    fps: float | None = None
    bvh_unit: float | None = None
    layout: str | None = None

    def open(self, path: Path) -> SavedTracks:
        return SavedTracks(path, layout=self.layout, fps=self.fps, bvh_unit=self.bvh_unit)

    def tracks(self, path: Path) -> dict[int, Track]:
        """Each person's positions at distinct times, turned to have y down as predictors expect.

        Where the camera is turned, the moments before are left out, so that no movement spans it.
        """
        saved = self.video(path)
        saved.check_fits()
        saved.check_causal()
        people: defaultdict[int, dict[float, np.ndarray]] = defaultdict(dict)
        leveller, turn = Leveller(), None
        for scene in (scene for scene in saved.sorted() if scene.bodies):
            earlier, turn = turn, leveller(scene)
            for poses in people.values() if not is_same_turn(turn, earlier) else ():
                while poses and scene.time - next(reversed(poses)) <= LONG_GAP:
                    poses.popitem()
            for body in scene.in_room().bodies:
                positions = body.positions if turn is None else body.positions @ turn.T
                people[body.id][scene.time] = positions
        return {
            person: Track.from_positions(list(poses), list(poses.values()), person=person)
            for person, poses in people.items()
            if poses
        }

    def video(self, path: Path) -> SavedTracks:
        if (saved := self.open(path)).about.is_stills:
            raise BonecastError(
                f"{path} holds unrelated stills, which show no movement; track them with `rate` "
                "if they are a video"
            )
        return saved
