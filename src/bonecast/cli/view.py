"""`bonecast view` and `bonecast demo`."""

import os
import shutil
import sys
import threading
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from bonecast.cli import options
from bonecast.cli.messages import flags_of, say, with_flags
from bonecast.cli.options import DEMO, FORMATS
from bonecast.cli.output_options import GestureFiles, ZonesFile
from bonecast.cli.source_options import OpenSource, WithColor, only_source, with_source_options
from bonecast.cli.tracker_options import TrackerOptions, with_tracker_options
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.pipeline import Settings
    from bonecast.viewer.playback import Playback
    from bonecast.viewer.server import PrivateServer

HOST, PORT = "127.0.0.1", 8642
AHEAD = 0.3

Playable = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="SOURCE",
        help=f"A recording or a camera, as for 'bonecast track', a rig's file, or skeletons in "
        f"{FORMATS}.",
    ),
]
Ahead = Annotated[
    float, typer.Option(metavar="SECONDS", help="How far the lines predict, up to 5; 0 for none.")
]
Host = Annotated[
    str,
    typer.Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 lets other machines watch."),
]
Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")]
Browser = Annotated[bool, typer.Option(help="Open the page in a browser.")]


@with_source_options
@with_tracker_options
def view(
    context: typer.Context,
    sources: Playable = None,
    rig: options.RigFile = None,
    ahead: Ahead = AHEAD,
    method: options.Method = "learned",
    tells: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Show the chances by a 'bonecast tells train' model."),
    ] = None,
    zones: ZonesFile = None,
    gestures: GestureFiles = None,
    color: Annotated[
        bool,
        typer.Option(
            "--color",
            help="Show colour. Without it a camera's stays off, and other machines get none.",
        ),
    ] = False,
    paused: Annotated[bool, typer.Option("--paused", help="Wait at the first frame.")] = False,
    host: Host = HOST,
    port: Port = PORT,
    browser: Browser = True,
    *,
    tracker_options: TrackerOptions,
    open_source: OpenSource,
) -> None:
    """Watch skeletons and their predictions in the browser, and save them, until Ctrl-C.

    With no source, the page offers the demo, the cameras, and the recordings under this folder.
    """
    from bonecast.events import read_zones
    from bonecast.events.taught.gesture import Gesture
    from bonecast.forecast.predictor import Predictor
    from bonecast.forecast.tells.live import Tells
    from bonecast.pipeline import Settings
    from bonecast.scene.motion import checked_horizon
    from bonecast.viewer.app import Viewer
    from bonecast.viewer.frames import Display

    sources, rig = with_rig_apart(sources, rig)
    settings = tracker_options.live_settings(is_rig=rig is not None)
    flags, is_given = flags_of(context.find_root().command), bool(sources or rig)
    # Source options describe the source that is given, or else whichever the page chooses.
    of_chosen = OpenSource() if is_given else open_source
    display = Display(ahead=checked_horizon(ahead), method=Predictor(method).method)
    if color:
        open_source = WithColor(**asdict(open_source))
        display = replace(display, layer="color", color=True)
    with Viewer(
        partial(open_chosen, open_source=of_chosen, model=settings.model, color=color),
        partial(open_playback, [str(DEMO)], None, OpenSource(), Settings()),
        host=host,
        port=port,
        folder=Path.cwd(),
        share_cameras=not is_given,
        share_color=color,
        settings=settings,
        tells=None if tells is None else Tells(tells),
        zones=read_zones(zones) if zones else (),
        gestures=[Gesture.load(file) for file in gestures or ()],
        display=display,
        paused=paused,
        explain=lambda error: with_flags(str(error), flags),
    ) as viewer:
        shown, url = "the start page", viewer.server.url
        if is_given:
            given = partial(open_playback, sources, rig, open_source, settings)
            shown = viewer.show(given).playback.name
        viewer.start()
        with suppress(KeyboardInterrupt):
            say(f"Showing {shown} at {url} (Ctrl-C ends it)")
            if not viewer.server.is_local:
                say("Other machines can use that address too, and the connection is not encrypted")
            if browser:
                threading.Thread(target=_browse, args=[viewer.server], daemon=True).start()
            viewer.run()
    if viewer.failure:
        raise typer.Exit(1)


def demo(
    context: typer.Context,
    host: Host = HOST,
    port: Port = PORT,
    browser: Browser = True,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Copy the clip and its labels there instead."),
    ] = None,
) -> None:
    """Watch the bundled clip, two people in a furnished room, in the browser."""
    if save is None:
        view(context=context, sources=[str(DEMO)], host=host, port=port, browser=browser)
        return
    if save.exists():
        raise BonecastError(f"{save} exists already; give --save a new folder")
    shutil.copytree(DEMO, save, copy_function=shutil.copyfile)
    say(f"Saved the bundled clip in {save}")


def with_rig_apart(
    sources: list[str] | None, rig: Path | None
) -> tuple[list[str] | None, Path | None]:
    """The sources and the rig, whose file may be given as the only source."""
    from bonecast.sources.rig.file import is_rig_file

    if rig is None and sources and len(sources) == 1 and is_rig_file(path := Path(sources[0])):
        return None, path
    return sources, rig


def refuse_depth_options(tracks: str, open_source: OpenSource, settings: "Settings") -> None:
    """Skeletons in a file are taken as they are, so these options would be ignored."""
    from bonecast.pipeline import Settings

    if (asdict(open_source), settings) != (asdict(OpenSource()), Settings()):
        raise BonecastError(
            f"{tracks} holds tracks, not depth; leave out --start, --camera, --smooth, --zone "
            "and the like, or give them to 'bonecast track'"
        )


def open_playback(
    sources: list[str] | None, rig: Path | None, open_source: OpenSource, settings: "Settings"
) -> "Playback":
    """Saved tracks as they are, or else depth that is to be tracked with these settings."""
    from bonecast.export.saved import holds_skeletons
    from bonecast.viewer.playback import SavedPlayback, TrackedPlayback

    if rig is None and holds_skeletons(Path(source := only_source(sources))):
        refuse_depth_options(source, open_source, settings)
        return SavedPlayback(Path(source))
    recording = open_source.one_or_rig(sources, rig, settings.model)
    return TrackedPlayback(recording, asdict(open_source))


def open_chosen(
    source: str, open_source: OpenSource, model: Path | None = None, color: bool = False
) -> "Playback":
    """What the page has chosen: a whole path, or a camera, which is waited for if unplugged.

    Args:
        color: Switch on a camera's colour.
    """
    from bonecast.export.saved import holds_skeletons
    from bonecast.sources.live.driver import CAMERAS
    from bonecast.viewer.playback import SavedPlayback, TrackedPlayback

    sources, rig = with_rig_apart([source], None)
    if sources and holds_skeletons(Path(source)):
        return SavedPlayback(Path(source))
    open_source = replace(open_source, reconnect=not Path(source).is_absolute())
    if color and source.removesuffix(":") in CAMERAS:
        open_source = WithColor(**asdict(open_source))
    return TrackedPlayback(open_source.one_or_rig(sources, rig, model), asdict(open_source))


def _browse(server: "PrivateServer") -> None:
    """The browser gets a private file that leads to the page, since any user sees its arguments."""
    import webbrowser

    # Without a screen, webbrowser would start a text browser in this terminal.
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    if sys.platform in ("win32", "darwin") or any(map(os.environ.get, screens)):
        # Ubuntu's browsers are snaps, which read neither /tmp nor hidden folders.
        parent = Path.home() if Path("/snap").is_dir() else None
        with suppress(OSError), TemporaryDirectory(prefix="bonecast-", dir=parent) as folder:
            link = Path(folder, "viewer.html")
            link.write_text(f'<meta http-equiv="refresh" content="0; url={server.url}">')
            if webbrowser.open(link.as_uri()):
                server.visited.wait()
                return
    say(
        f"No browser could be opened; open {server.url} yourself, "
        f"from another machine after 'ssh -L {server.port}:localhost:{server.port} THIS_MACHINE'"
    )
