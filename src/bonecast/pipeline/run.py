"""The work on one recording: from its frames to the outputs."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from time import perf_counter
from typing import TYPE_CHECKING, Any

from bonecast.export.outputs import Outputs
from bonecast.pipeline.destinations import Destinations
from bonecast.pipeline.playing import Pace, in_bursts
from bonecast.pipeline.settings import Settings
from bonecast.scene.frame import DepthFrame
from bonecast.scene.rig import Moment
from bonecast.scene.scene import Scene
from bonecast.scene.track import About
from bonecast.sources import Recording
from bonecast.sources.recording import forwards
from bonecast.sources.rig.recording import RigRecording
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among

if TYPE_CHECKING:
    from bonecast.tracking.tracker import Tracker

Progress = Callable[[int], None]
"""Called after each frame is written, with the number done so far."""

_BURST, _BURST_PIXELS = 32, 10_000_000  # the most frames that are tracked before any is written
_DESCRIBED_OPTIONS = {"topic": None, "rotate": 0, "mirror": False, "depth_scale": None}


@dataclass
class Summary:
    """What a run did.

    Attributes:
        frames, occupied: How many frames there were, and how many had somebody in them.
        most: The most people at once.
        seconds: From asking for the first frame to writing the last.
        written: Names for the user of the files that `track` made.
    """

    frames: int = 0
    occupied: int = 0
    most: int = 0
    seconds: float = 0.0
    written: list[str] = field(default_factory=list)


def track(
    recording: Recording | RigRecording,
    destinations: Destinations,
    settings: Settings | None = None,
    *,
    source_options: Mapping[str, Any] | None = None,
    tracker: "Tracker | None" = None,
    progress: Progress = lambda done: None,
) -> Summary:
    """Track a recording, a camera or a rig into files and receivers, as `bonecast track` does.

    Args:
        source_options: What `open_depth` was given, for the header of JSON Lines.
        tracker: One from `settings.tracker()`, to spare loading the model again.
    """
    settings = settings or Settings()
    models = [settings.model] if settings.model else []
    destinations.check(lambda path: recording.owns(path) or is_among(path, models))
    if settings.ahead is not None and recording.is_stills:
        raise BonecastError(
            f"{recording.path} holds unrelated stills, which show no movement to predict; leave "
            "out `ahead` or, if they are a video, give its frames a second as `rate`"
        )
    details = {}
    if destinations.want_details:
        details = details_of(recording, settings, source_options or {})
    about = About(fps=recording.fps, ahead=settings.ahead, details=details)
    if settings.offline and not recording.is_stills:
        about = about.made_offline()
    if destinations.loop and recording.live:
        raise BonecastError(f"{recording.path} is a live camera; leave out `loop`")
    make_tracker = cache(lambda: tracker_for(recording, settings))  # once the outputs have opened

    def scenes() -> Iterator[Scene]:
        own = tracker or make_tracker()
        tracked = _each(recording, recording, own, None, settings.offline)
        if settings.offline:  # the fit holds many scenes, and must use the floor of the outputs
            tracked = (scene.without_frame() for scene in tracked)
            if floor := destinations.floor:
                tracked = (scene.with_start_floor(floor) for scene in tracked)
        elif not (recording.live or destinations.is_paced):
            cameras = len(recording.poses) if isinstance(recording, RigRecording) else 1
            pixels = cameras * recording.camera.width * recording.camera.height
            tracked = in_bursts(tracked, min(1 + _BURST_PIXELS // pixels, _BURST))
        return _smoothed(tracked, recording, settings)

    played = destinations.play(scenes, about)
    with destinations.open(about) as outputs:
        summary = write_scenes(
            played,
            outputs,
            endless=destinations.loop,
            paced=destinations.is_paced,
            live=recording.live,
            progress=progress,
        )
    summary.written = outputs.written()
    return summary


def track_scenes(
    recording: Recording | RigRecording,
    settings: Settings | None = None,
    *,
    tracker: "Tracker | None" = None,
    frames: Iterable[DepthFrame] | Iterable[Moment] | None = None,
    lap: Callable[[str], None] | None = None,
) -> Iterator[Scene]:
    """A recording's scenes, one at a time. Stills are each tracked alone.

    Args:
        tracker: One from `settings.tracker()`, to spare loading the model again. It is reset.
        frames: Some of the recording's frames, instead of all.
        lap: For profiling: called with each stage's name as it ends.
    """
    settings = settings or Settings()
    tracker = tracker or tracker_for(recording, settings)
    scenes = _each(recording, frames or recording, tracker, lap, settings.offline)
    return _smoothed(scenes, recording, settings)


def _smoothed(
    scenes: Iterator[Scene], recording: Recording | RigRecording, settings: Settings
) -> Iterator[Scene]:
    if not settings.offline or recording.is_stills:
        return scenes
    from bonecast.tracking.offline import smooth_offline

    return smooth_offline(scenes, settings.smoothing)


def tracker_for(recording: Recording | RigRecording, settings: Settings) -> "Tracker":
    """A tracker with the settings and, for a rig's recording, its poses."""
    return (
        settings.tracker(recording) if isinstance(recording, RigRecording) else settings.tracker()
    )


def write_scenes(
    scenes: Iterable[Scene],
    outputs: Outputs,
    *,
    paced: bool = False,
    live: bool = False,
    endless: bool = False,
    progress: Progress = lambda done: None,
) -> Summary:
    """Give every scene, tracked or saved, to open outputs.

    Args:
        paced: Write stored scenes no faster than they were recorded.
        live: They come from a camera, so Ctrl-C is the normal end once somebody has been seen.
        endless: They are looped, so the same holds.
    """
    summary, pace, start = Summary(), Pace(), perf_counter()
    try:
        for scene in scenes:
            if paced and not live:
                pace(scene.time)
            outputs.add(scene)
            summary.frames += 1
            summary.occupied += bool(scene.bodies)
            summary.most = max(summary.most, len(scene.bodies))
            progress(summary.frames)
    except KeyboardInterrupt:
        if not ((live or endless) and summary.occupied):
            raise
    summary.seconds = perf_counter() - start
    return summary


def _each(
    recording: Recording | RigRecording,
    frames: Iterable[Any],
    tracker: "Tracker",
    lap: Callable[[str], None] | None,
    is_offline: bool = False,
) -> Iterator[Scene]:
    if is_offline and not recording.is_stills:
        yield from tracker.carried_back(_each(recording, frames, tracker, lap))
        return
    lap = lap or (lambda stage: None)
    if not isinstance(recording, RigRecording):
        frames = forwards(recording, frames)
    if recording.live:  # before the first frame, which would otherwise go stale
        tracker.warm_up()
    for position, frame in enumerate(frames):
        lap("waiting" if recording.live else "reading")
        if position == 0 or recording.is_stills:
            tracker.reset()
        scene = tracker.update(frame, lap=lap)
        if isinstance(recording, RigRecording):
            recording.follow(scene.views)
        yield scene


def details_of(
    recording: Recording | RigRecording, settings: Settings, source_options: Mapping[str, Any]
) -> dict[str, Any]:
    """The details that a saved file gives of this run. Of each path, only its last name."""
    from bonecast.detection.model import SHIPPED, check_present

    model = settings.model or SHIPPED
    check_present(model)
    with model.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    zone = settings.limits.zone
    rig = {"rig": recording.poses.round(6).tolist()} if isinstance(recording, RigRecording) else {}
    return {
        "source": recording.path.absolute().name,
        "camera": asdict(recording.camera),
        **rig,
        **({"frame_id": name} if (name := getattr(recording, "frame_id", None)) else {}),
        "model": {"name": model.name if settings.model else "shipped", "sha256": digest},
        "settings": {
            "preset": settings.preset,
            "follow": settings.follow,
            **asdict(settings.limits),
            "zone": zone and [side if math.isfinite(side) else None for side in zone],
            "smoothing": settings.smoothing,
            "offline": settings.offline,
            **{key: source_options.get(key, usual) for key, usual in _DESCRIBED_OPTIONS.items()},
        },
    }
