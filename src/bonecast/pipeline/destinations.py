"""Where a run's scenes go, as plain data that can be checked before any work."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from os.path import realpath
from pathlib import Path
from typing import TYPE_CHECKING

from bonecast.events import Zone, Zones
from bonecast.export.formats import FORMATS, format_of, open_writer
from bonecast.export.outputs import Outputs
from bonecast.export.per_person import is_later_persons, later_persons_files
from bonecast.export.writer import Destination, Writer
from bonecast.floor.grounding import Grounding
from bonecast.forecast.tells import SURE
from bonecast.pipeline.playing import looped
from bonecast.scene.floor import Floor
from bonecast.scene.scene import Scene, checked_space
from bonecast.scene.track import About
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among

if TYPE_CHECKING:
    from bonecast.events.taught.live import Gestures
    from bonecast.forecast.tells.live import Tells

_STANDARD_OUTPUT, _LOOPBACK = Path("-"), "127.0.0.1"


@dataclass(frozen=True, kw_only=True)
class Destinations:
    """Files, OSC receivers, web pages and ROS, and what is added on the way. With none of them,
    CSV goes to standard output.

    Attributes:
        files: Paths, or "-" for standard output.
        formats: One for each file, instead of what its extension says.
        receivers, dialects: `HOST:PORT` addresses, and the OSC dialect of each.
        space, output_rate, with_orientations, opensim_model: See `open_writer`.
        floor: The camera's place, instead of the floor that is found or saved.
        paced: Play a recording at its own speed. By default, only if it is sent or looped.
        websocket, websocket_host, origins: The port, host and origins of a `WebSocketSender`.
        ros, ros_frame: Publish with a `RosSender`, and its `frame`, which is for bags too.
        zones: Those whose events are added.
        gestures: Files from `bonecast gestures learn`, whose events are added.
        tells, sure: A file from `bonecast tells train` whose calls are added; see `Tells`.
        loop: Play a recording over and over, until Ctrl-C.
    """

    files: Sequence[Destination] | None = None
    formats: Sequence[str] | None = None
    receivers: Sequence[str] | None = None
    dialects: Sequence[str] | None = None
    space: str | None = None
    floor: Floor | None = None
    output_rate: float | None = None
    with_orientations: bool = False
    opensim_model: Path | None = None
    paced: bool | None = None
    websocket: int | None = None
    websocket_host: str = _LOOPBACK
    origins: Sequence[str] | None = None
    ros: bool = False
    ros_frame: str | None = None
    zones: Sequence[Zone] | None = None
    gestures: Sequence[Path] | None = None
    tells: Path | None = None
    sure: float = SURE
    loop: bool = False

    def check(self, is_input: Callable[[Path], bool] = lambda _: False) -> None:
        """Refuse what is wrong without touching any file."""
        files = self._files()
        places = [path and realpath(path) for path, _ in files]
        for (path, name), place in zip(files, places, strict=True):
            if places.count(place) > 1:
                raise BonecastError(f"{path or '-'} is given twice as an output; give it once")
            if path and (is_input(path) or is_among(path, self.learned)):
                raise BonecastError(f"{path} is part of the input; choose another output file")
            if path and FORMATS[name].is_per_person:
                taken = [other for other, _ in files if other and is_later_persons(other, path)]
                for other in (*taken, *filter(is_input, later_persons_files(path))):
                    raise BonecastError(
                        f"{path} needs the name {other} for another person; choose another "
                        "output file"
                    )
        dialects = {dialect.lower() for _, dialect in self._receivers()}
        has_use = "joints" in dialects or any(name == "jsonl" for _, name in files)
        if self.websocket is None and (self.origins or self.websocket_host != _LOOPBACK):
            raise BonecastError("`websocket_host` and `origins` are for `websocket`; give its port")
        if self.with_orientations and not has_use and self.websocket is None:
            raise BonecastError(
                "`with_orientations` is for JSON Lines and OSC joints; add one of those"
            )
        if self.ros_frame is not None and not (self.ros or any(n == "mcap" for _, n in files)):
            raise BonecastError("`ros_frame` is for `ros` and for an .mcap file; add one of those")
        has_setup = self.space in (None, "world") and any(name == "trc" for _, name in files)
        if self.opensim_model and not has_setup:
            raise BonecastError("`opensim_model` is for TRC in world space; add such an output")
        if self.space is not None:
            checked_space(self.space)

    @property
    def learned(self) -> list[Path]:
        """The files of `gestures` and `tells`."""
        return [Path(path) for path in (*(self.gestures or ()), self.tells) if path]

    @property
    def is_paced(self) -> bool:
        return (self.is_sent or self.loop) if self.paced is None else self.paced

    @property
    def is_sent(self) -> bool:
        """Whether any go to another program as they come."""
        return bool(self.receivers) or self.websocket is not None or self.ros

    @property
    def want_details(self) -> bool:
        """Whether any format has a place for `About.details`."""
        has_place = any(FORMATS[name].has_details for _, name in self._files())
        return has_place or self.websocket is not None or self.ros

    @property
    def use_standard_output(self) -> bool:
        return any(path is None for path, _ in self._files())

    def play(self, scenes: Callable[[], Iterable[Scene]], about: About) -> Iterable[Scene]:
        """The scenes for the outputs: with all their events, and looped if that is asked for."""
        watchers = list(self._watchers())
        if watchers and about.is_stills:
            raise BonecastError(
                "unrelated stills are no use to `zones`, `gestures` or `tells`; give a video"
            )
        if self.tells and about.is_offline:
            raise BonecastError(
                "poses that are smoothed offline draw on later frames, which would give `tells` "
                "the outcome away; leave out `smooth=offline`, or give tracks made without it"
            )

        def one_pass() -> Iterable[Scene]:
            played = scenes()
            for watcher in watchers:
                watcher.reset()
                played = map(watcher.watch, played)
            yield from played

        return looped(one_pass) if self.loop else one_pass()

    def open(self, about: About, first_floor: Floor | None = None) -> Outputs:
        """Open everything. `first_floor` is for the frames before the floor shows."""

        grounding = Grounding(first_floor, stills=about.is_stills)
        return Outputs(self._writers(about), floor=self.floor, grounding=grounding)

    def _watchers(self) -> Iterator["Zones | Gestures | Tells"]:
        if self.zones:
            yield Zones(self.zones, floor=self.floor)
        if self.gestures:
            from bonecast.events.taught.live import Gestures

            yield Gestures(self.gestures)
        if self.tells:
            from bonecast.forecast.tells.live import Tells

            (tells := Tells(self.tells, sure=self.sure, floor=self.floor)).check_can_call()
            yield tells

    def _writers(self, about: About) -> Iterator[Writer]:

        space = None if self.space is None else checked_space(self.space)
        turns = self.with_orientations
        for address, dialect in self._receivers():
            from bonecast.export.osc import OscSender

            yield OscSender(
                address, dialect, space=space, ahead=about.ahead, with_orientations=turns
            )
        if self.websocket is not None:
            from bonecast.export.websocket import WebSocketSender

            sender = WebSocketSender(
                self.websocket,
                host=self.websocket_host,
                origins=self.origins or (),
                about=about,
                space=space or "camera",
                with_orientations=turns,
            )
            logging.getLogger("bonecast").warning(f"Streaming; an example page is at {sender.url}")
            yield sender
        if self.ros:
            from bonecast.export.ros import RosSender

            yield RosSender(frame=self.ros_frame, space=space or "camera", about=about)
        for path, name in self._files():
            yield open_writer(
                path,
                name,
                space=space,
                about=about,
                output_rate=self.output_rate,
                with_orientations=turns,
                opensim_model=self.opensim_model,
                ros_frame=self.ros_frame,
            )

    def _files(self) -> list[tuple[Path | None, str]]:

        paths = [None if path == _STANDARD_OUTPUT else path for path in map(Path, self.files or ())]
        names = self.formats
        if not paths and (names or not self.is_sent):
            paths, names = [None], names or ["csv"]
        if names and len(names) != len(paths):
            raise BonecastError("give as many `formats` as `files`, in the same order, or none")
        return [(p, format_of(p, n)) for p, n in zip_longest(paths, names or ())]

    def _receivers(self) -> list[tuple[str, str]]:
        addresses = self.receivers or ()
        if self.dialects and len(self.dialects) != len(addresses):
            raise BonecastError("give as many `dialects` as `receivers`, in the same order")
        return list(zip_longest(addresses, self.dialects or (), fillvalue="joints"))
