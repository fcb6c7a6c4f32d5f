"""The options that say how to track, for any command that tracks.

@with_tracker_options
def command(source: Source, *, tracker_options: TrackerOptions) -> None:
    settings = tracker_options.settings()
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from bonecast.cli.options import Follow, ModelFile, PresetName, Threads, option, option_group
from bonecast.scene.limits import MAX_FAR, MAX_PEOPLE, Limits, Zone
from bonecast.scene.motion import MAX_SMOOTHING, SMOOTHING
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.pipeline import Settings


@dataclass(frozen=True)
class TrackerOptions:
    """The values on the command line. Each field is one option."""

    smooth: Annotated[
        str | None,
        option(
            "SECONDS|off|offline",
            "How long a slow joint is averaged. In 'bonecast track', 'offline' or "
            "'offline:SECONDS' looks both ways and adds no lag, for recordings.",
        ),
    ] = None
    preset: PresetName = ""
    model: ModelFile = None
    follow: Follow = True
    near: Annotated[float, option("METRES", "Ignore people whose chest is nearer.")] = Limits.near
    far: Annotated[
        float, option("METRES", f"Ignore people whose chest is farther; at most {MAX_FAR:g}.")
    ] = Limits.far
    zone: Annotated[
        str | None,
        option(
            "XMIN,XMAX,YMIN,YMAX,ZMIN,ZMAX",
            "Ignore people whose chest is outside this box, in metres from the camera: "
            "x right, y down, z forward. Use -inf or inf for an open side.",
        ),
    ] = None
    max_people: Annotated[int, option("N", f"The most people in a frame, 1 to {MAX_PEOPLE}.")] = (
        Limits.max_people
    )
    threads: Threads = 1

    def settings(self, *, ahead: float | None = None, is_rig: bool = False) -> "Settings":
        from bonecast.pipeline import Settings

        smoothing, offline = _parse_smooth(self.smooth)
        return Settings(
            preset=self.preset,
            model=self.model,
            follow=self.follow,
            threads=self.threads,
            limits=Limits(self.near, self.far, _parse_zone(self.zone), self.max_people, is_rig),
            smoothing=smoothing,
            offline=offline,
            ahead=ahead,
        )

    def live_settings(self, *, is_rig: bool = False) -> "Settings":
        """The same for a command that may not wait for later frames."""
        if (settings := self.settings(is_rig=is_rig)).offline:
            raise BonecastError(
                "--smooth offline is for 'bonecast track'; give the tracks that it saves, "
                "or seconds"
            )
        return settings


with_tracker_options = option_group(TrackerOptions, "tracker_options")


def _parse_smooth(smooth: str | None) -> tuple[float, bool]:
    """The seconds, and whether to smooth offline."""
    if smooth is None:
        return SMOOTHING, False
    text = {"off": 0, "offline": SMOOTHING}.get(smooth, smooth.removeprefix("offline:"))
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= MAX_SMOOTHING:
        raise BonecastError(
            f"--smooth is {smooth!r}; give seconds up to {MAX_SMOOTHING:g}, off, offline "
            "or offline:SECONDS"
        )
    return seconds, smooth.startswith("offline") and seconds > 0


def _parse_zone(text: str | None) -> Zone | None:
    if text is None:
        return None
    try:
        xmin, xmax, ymin, ymax, zmin, zmax = map(float, text.split(","))
    except ValueError:
        raise BonecastError(
            f"--zone is {text!r}; give XMIN,XMAX,YMIN,YMAX,ZMIN,ZMAX in metres, like -1,1,-2,2,1,4"
        ) from None
    return xmin, xmax, ymin, ymax, zmin, zmax
