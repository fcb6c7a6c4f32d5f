"""Progress on standard error."""

import sys
from collections.abc import Iterable, Iterator
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING, Self, TypeVar

from bonecast.cli.messages import say

if TYPE_CHECKING:
    import rich.progress

Item = TypeVar("Item")

_SHORTEST_PAUSE, _LONGEST_PAUSE = 5.0, 60.0  # seconds between plain lines


class Progress:
    """A bar per stage in a terminal, and an occasional plain line anywhere else.

        with Progress() as report:
            report("Tracking", done, total)

    Args:
        plain: Print lines even in a terminal, as when standard output goes there too.
    """

    def __init__(self, *, plain: bool = False) -> None:
        self._bars = None if plain or not sys.stderr.isatty() else _bars()
        self._tasks: dict[str, rich.progress.TaskID] = {}
        self._start = self._last_line = monotonic()

    def __enter__(self) -> Self:
        if self._bars:
            self._bars.start()
        return self

    def __exit__(self, *failure: object) -> None:
        if self._bars:
            self._bars.stop()

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        """Report that `done` of a stage's `total` steps are finished; None if it is unknown."""
        if self._bars:
            if stage not in self._tasks:
                self._tasks[stage] = self._bars.add_task(stage, completed=done, total=total)
            self._bars.update(self._tasks[stage], completed=done, total=total)
            return
        now = monotonic()
        elapsed = now - self._start
        if now - self._last_line >= min(max(elapsed / 10, _SHORTEST_PAUSE), _LONGEST_PAUSE):
            self._last_line = now
            count = f"{done} of {total}" if total else f"{done}"
            say(f"{stage}: {count}, after {timedelta(seconds=round(elapsed))}")

    def each(self, stage: str, items: Iterable[Item], total: int | None = None) -> Iterator[Item]:
        """The items, each of which is reported once it has been dealt with."""
        for done, item in enumerate(items, start=1):
            yield item
            self(stage, done, total)


def _bars() -> "rich.progress.Progress | None":
    """The bars, or None in a terminal that cannot redraw them."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    if not console.is_interactive:
        return None
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        refresh_per_second=4,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
