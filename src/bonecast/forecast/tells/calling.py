"""When a tell speaks up."""

import math
from dataclasses import dataclass

from bonecast.scene.motion import SAME_TIME

SURE = 0.7
"""The chance from which an outcome is called. Higher makes fewer false calls, and calls later."""
_LASTING = 0.03
"""Seconds for which it must be sure. Higher ignores more glitches, and calls later."""
_REST = 0.5
"""Seconds for which it must be unsure before the next call. Higher merges quick events."""


@dataclass(slots=True)
class Caller:
    """Turns one person's spells of being sure into one call each."""

    time: float = -math.inf  # of the last update
    _since: float = math.inf  # when the present spell began
    _last_call: float = -math.inf  # when the last spell that was called ended

    def update(self, time: float, is_sure: bool) -> bool:
        """Whether to call now."""
        self.time, self._since = time, min(self._since, time) if is_sure else math.inf
        if time - self._since < _LASTING - SAME_TIME:
            return False
        is_new, self._last_call = time - self._last_call > _REST, time
        return is_new
