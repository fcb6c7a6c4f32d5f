"""The work on one file of tracks: from its scenes to the outputs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from bonecast.export.saved import SavedTracks
from bonecast.export.selection import Selection
from bonecast.pipeline.destinations import Destinations
from bonecast.pipeline.playing import in_bursts
from bonecast.pipeline.run import Progress, Summary, write_scenes
from bonecast.scene.body import SavedMotion
from bonecast.scene.floor import Floor
from bonecast.scene.scene import Scene
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among

if TYPE_CHECKING:
    from bonecast.forecast.predictor import Predictor

_TIMED_FRAMES = 100


@dataclass
class Conversion(Summary):
    """What `convert` did. `people` is how many different people it wrote."""

    people: int = 0


def convert(
    saved: SavedTracks,
    destinations: Destinations,
    *,
    selection: Selection | None = None,
    smoothing: float = 0.0,
    progress: Progress = lambda done: None,
) -> Conversion:
    """Write saved tracks to files and receivers, as `bonecast convert` does.

    Args:
        selection: The people and the stretch of time to keep.
        smoothing: Seconds for `smooth_offline`, or 0 for none.
    """
    destinations.check(lambda path: is_among(path, [saved.path]))
    if smoothing and saved.about.is_stills:
        raise BonecastError(f"{saved.path} holds unrelated stills; leave out `smooth`")
    if selection:
        selection.check(saved.sorted())
    fps, first_floor, is_world = _preview(saved)
    about = saved.about if saved.about.fps is not None else replace(saved.about, fps=fps)
    if smoothing:
        about = about.made_offline(smoothing=smoothing)
    elif saved.is_offline:
        about = about.made_offline()
    floor, people = destinations.floor, set[int]()
    lacks_camera = is_world and not first_floor  # as BVH and TRC do not tell where it was
    if lacks_camera and not floor:
        destinations = replace(destinations, space=destinations.space or "world")

    def one_pass() -> Iterator[Scene]:
        scenes = selection(saved.sorted()) if selection else saved.sorted()
        scenes = scenes if destinations.is_paced else in_bursts(scenes)
        if lacks_camera and floor:
            scenes = (scene.with_start_floor(floor) for scene in scenes)
        if smoothing:
            from bonecast.tracking.offline import smooth_offline, with_skipped_frames

            if floor:  # the fit must use the floor of the outputs
                scenes = (scene.in_space("camera").with_start_floor(floor) for scene in scenes)
            scenes = smooth_offline(with_skipped_frames(scenes), smoothing)
        for scene in scenes:
            people.update(body.id for body in scene.bodies)
            yield scene

    played, paced = destinations.play(one_pass, about), destinations.is_paced
    with destinations.open(about, first_floor) as outputs:
        summary = write_scenes(
            played, outputs, paced=paced, endless=destinations.loop, progress=progress
        )
    summary.written = outputs.written()
    return Conversion(**vars(summary), people=len(people))


def with_predictions(
    scenes: Iterable[Scene], predictor: "Predictor", ahead: float
) -> Iterator[Scene]:
    """The scenes, in either space, with each body's velocities and its pose `ahead` seconds on."""
    from bonecast.forecast.crowd import SceneCrowd

    crowd = SceneCrowd(predictor)
    for scene in scenes:
        bodies = []
        for body in scene.bodies:
            motion = crowd.motion(scene, body)
            velocities, predicted = motion.velocities, motion.predict(ahead)
            bodies.append(replace(body, motion=SavedMotion(ahead, velocities, predicted)))
        yield scene.replace(bodies=bodies)


def _preview(saved: SavedTracks) -> tuple[float | None, Floor | None, bool]:
    """The rate of the first frames, the first floor, and whether the space is the world's."""
    first = last = floor = None
    for count, last in enumerate(saved.sorted()):
        first, floor = first or last, floor or last.start_floor
        if count >= _TIMED_FRAMES and (floor or not saved.format.has_floor):
            break
    is_world = first is not None and first.space == "world"
    if not first or not last or last.time <= first.time:
        return None, floor, is_world
    return float(f"{(last.index - first.index) / (last.time - first.time):.5g}"), floor, is_world
