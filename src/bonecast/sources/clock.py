"""Device clocks that wrap."""

KINECT1_RATE = 60_000_000  # ticks a second, so it wraps every 71.6 s
KINECT2_RATE = 8000

_SPAN = 2**32


class WrappingClock:
    """Turns a 32-bit counter into seconds that keep rising."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._total: int | None = None

    def seconds(self, ticks: int, elapsed: float = 0.0) -> float:
        """`elapsed` is roughly the time since the last call, which reveals wraps during a gap."""
        if self._total is None:
            self._total = ticks
        expected = self._total + round(elapsed * self._rate)
        self._total = expected + (ticks - expected + _SPAN // 2) % _SPAN - _SPAN // 2
        return self._total / self._rate
