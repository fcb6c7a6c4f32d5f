"""`bonecast view` and `bonecast demo`."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bonecast.cli.messages import say
from bonecast.cli.options import ModelFile, Threads
from bonecast.cli.source_options import OpenSource, with_source_options
from bonecast.errors import BonecastError
from bonecast.limits import MAX_PEOPLE, Limits

if TYPE_CHECKING:
    from bonecast.viewer.reel import Reel

HOST, PORT = "127.0.0.1", 8642
AHEAD = 0.3
DEMO = Path(__file__).parents[1] / "data" / "demo"
_SAVED = (".csv", ".jsonl")

Playable = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE",
        help="A recording or a camera, as for 'bonecast track', or its saved .csv or .jsonl.",
    ),
]
Ahead = Annotated[
    float, typer.Option(metavar="SECONDS", help="How far the lines predict, up to 5; 0 for none.")
]
Method = Annotated[
    str,
    typer.Option(metavar="NAME", help="learned, ewma, damped, holt, one_euro, kalman or still."),
]
Smooth = Annotated[
    str | None, typer.Option(metavar="SECONDS|off", help="How long a still joint is averaged.")
]
Near = Annotated[float, typer.Option(metavar="METRES", help="Ignore people who are nearer.")]
Far = Annotated[float, typer.Option(metavar="METRES", help="Ignore people who are farther.")]
MaxPeople = Annotated[int, typer.Option(metavar="N", help=f"Keep the nearest 1 to {MAX_PEOPLE}.")]
Host = Annotated[
    str,
    typer.Option(
        metavar="ADDRESS", help="Where to listen. 0.0.0.0 lets anybody on the network watch."
    ),
]
Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")]
Browser = Annotated[bool, typer.Option(help="Open the page in a browser.")]


@with_source_options
def view(
    source: Playable,
    ahead: Ahead = AHEAD,
    method: Method = "learned",
    smooth: Smooth = None,
    tells: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Show the chances by a 'bonecast tells train' model."),
    ] = None,
    paused: Annotated[bool, typer.Option("--paused", help="Wait at the first frame.")] = False,
    host: Host = HOST,
    port: Port = PORT,
    browser: Browser = True,
    model: ModelFile = None,
    near: Near = Limits.near,
    far: Far = Limits.far,
    max_people: MaxPeople = Limits.max_people,
    threads: Threads = 1,
    *,
    open_source: OpenSource,
) -> None:
    """Watch skeletons and their predictions in the browser, until Ctrl-C."""
    from bonecast.motion.predictor import Predictor
    from bonecast.motion.state import checked_horizon
    from bonecast.tells.live import Tells
    from bonecast.viewer.app import Viewer
    from bonecast.viewer.player import Player

    checked_horizon(ahead)
    predictor, smoothing = Predictor(method), parse_smoothing(smooth)
    reader = None if tells is None else Tells(tells)
    tracking = {"model": model, "near": near, "far": far, "max_people": max_people}
    with open_reel(source, open_source, threads=threads, **tracking) as reel:
        player = Player(reel, predictor, smoothing=smoothing, tells=reader, playing=not paused)
        with Viewer(player, host=host, port=port, ahead=ahead) as viewer, player:
            viewer.start()
            with suppress(KeyboardInterrupt):
                say(f"Showing {reel.name} at {viewer.server.url} (Ctrl-C ends it)")
                if not viewer.server.is_local:
                    say(f"Anybody who can reach {host} can watch and control it, with no password")
                if browser:
                    threading.Thread(target=_browse, args=[viewer.server.url], daemon=True).start()
                viewer.run()
    if player.failure:
        raise typer.Exit(1)


def demo(host: Host = HOST, port: Port = PORT, browser: Browser = True) -> None:
    """Watch the bundled clip, two people in a furnished room, in the browser."""
    view(source=str(DEMO), host=host, port=port, browser=browser, **asdict(OpenSource()))


def parse_smoothing(smooth: str | None) -> float:
    from bonecast.cli.tracking import Settings

    settings = Settings.parse(smooth)
    if settings.offline:
        raise BonecastError(
            "--smooth offline is for 'bonecast track'; give the tracks that it saves, or seconds"
        )
    return settings.smoothing


@contextmanager
def open_reel(source: str, open_source: OpenSource, **tracking: Any) -> Iterator["Reel"]:
    """Saved tracks as they are, or else depth with a `Tracker` of these settings."""
    from bonecast.tracker import Tracker
    from bonecast.viewer.reel import TrackedReel
    from bonecast.viewer.saved_reel import SavedReel

    if Path(source).suffix.lower() not in _SAVED:
        with open_source(source) as recording:
            yield TrackedReel(recording, partial(Tracker, **tracking))
        return
    if open_source != OpenSource():
        raise BonecastError(
            f"{source} holds tracks, not depth; leave out --start, --camera and the like"
        )
    with SavedReel(Path(source)) as reel:
        yield reel


def _browse(url: str) -> None:
    import webbrowser

    # Without a screen, webbrowser would start a text browser in this terminal.
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    has_screen = sys.platform in ("win32", "darwin") or any(map(os.environ.get, screens))
    if not (has_screen and webbrowser.open(url)):
        port = url.rpartition(":")[2]
        say(
            f"No browser could be opened; open {url} yourself, "
            f"from another machine after 'ssh -L {port}:localhost:{port} THIS_MACHINE'"
        )
