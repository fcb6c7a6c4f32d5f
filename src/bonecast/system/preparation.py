"""Slow steps that must be done before a live camera is read, so that the run never stops for them.

Sources lie below whatever uses their frames, and so cannot call it by name.
"""

from collections.abc import Callable

_steps: set[Callable[[], None]] = set()


def before_live_frames(step: Callable[[], None]) -> None:
    """Have `step` called whenever the reading of a camera begins."""
    _steps.add(step)


def prepare_for_live_frames() -> None:
    for step in list(_steps):
        step()
