"""How to track, as plain data that can be compared, saved and sent to another process."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from bonecast.detection.presets import preset_named
from bonecast.scene.limits import Limits
from bonecast.scene.motion import SMOOTHING, checked_horizon

if TYPE_CHECKING:
    from bonecast.tracking.tracker import RigPoses, Tracker


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of a `Tracker`, and two that concern a whole run.

    Attributes:
        preset: Unless it is named, "accurate" when `offline`, and otherwise "default".
        limits: `near`, `far`, `zone` and `max_people`.
        smoothing: In seconds; 0 for none.
        offline: Smooth with the frames on both sides.
        ahead: The seconds that the outputs predict, if any.
    """

    preset: str = ""
    model: Path | None = None
    follow: bool = True
    threads: int = 1
    limits: Limits = field(default_factory=Limits)
    smoothing: float = SMOOTHING
    offline: bool = False
    ahead: float | None = None

    def __post_init__(self) -> None:
        if self.preset == "":
            object.__setattr__(self, "preset", "accurate" if self.offline else "default")
        preset_named(self.preset)
        if self.model is not None:
            object.__setattr__(self, "model", Path(self.model))
        if self.ahead is not None:
            checked_horizon(self.ahead)

    def tracker(self, rig: "RigPoses | None" = None) -> "Tracker":
        """A tracker with these settings, which can serve one recording after another."""
        from bonecast.tracking.tracker import Tracker

        return Tracker(
            preset=self.preset,
            model=self.model,
            follow=self.follow,
            threads=self.threads,
            smoothing=0 if self.offline else self.smoothing,
            rig=rig,
            **asdict(self.limits),
        )
