"""Play a recording as fast as it was recorded."""

import time

_LONGEST_WAIT, _MOST_LATE = 5.0, 0.25  # seconds


class Pace:
    """Call it with each frame's time, and it sleeps until that frame is due.

    It does not race to catch up after a stall, and cuts a long pause in the recording short.
    """

    def __init__(self) -> None:
        self._offset: float | None = None

    def __call__(self, seconds: float) -> None:
        now = time.monotonic()
        wait = 0.0 if self._offset is None else seconds + self._offset - now
        if self._offset is None or not -_MOST_LATE <= wait <= _LONGEST_WAIT:
            wait = min(max(wait, 0), _LONGEST_WAIT)
            self._offset = now + wait - seconds
        if wait > 0:
            time.sleep(wait)
