"""The page's drawings, as SVG.

Each is as wide as its place. Only its lines are stretched to fit, so its labels keep their size.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape

import numpy as np

from bonecast.report.plain import Figures
from bonecast.report.signals import runs, spans

_HEIGHT, _TOP, _BOTTOM = 150, 6, 22  # pixels
_COLUMNS = 1000  # of the stretched drawing
_LEAST_SPAN = 20.0  # degrees, so that noise does not look like movement


def plot(
    label: str,
    times: np.ndarray,
    lines: Mapping[str, np.ndarray],
    *,
    spreads: Mapping[str, np.ndarray] | None = None,
    bands: Sequence[tuple[float, float]] = (),
    unit: str = " s",
) -> str:
    """Angles over time, or over a cycle.

    Args:
        lines: Degrees by CSS class, with NaN in gaps. At least one value is known.
        spreads: Likewise, how far to shade on either side of a line.
        bands: Spans of time to shade.
    """
    edges = {k: np.array([lines[k] - v, lines[k] + v]) for k, v in (spreads or {}).items()}
    every = np.vstack([*lines.values(), *edges.values()])
    low, high = np.nanmin(every), np.nanmax(every)
    margin = max(_LEAST_SPAN - (high - low), 0.1 * (high - low)) / 2
    seconds, degrees = (times[0], times[-1]), (low - margin, high + margin)
    down, xs = (_HEIGHT - _BOTTOM, _TOP), np.interp(times, seconds, (0, _COLUMNS))
    shapes, labels = [], _time_labels(*seconds, unit, _HEIGHT)
    for band in bands:
        start, end = np.interp(band, seconds, (0, _COLUMNS))
        shapes.append(
            f'<path class="band" d="M{start:.1f} {_TOP}H{end:.1f}V{down[0]}H{start:.1f}z"/>'
        )
    for tick in _ticks(*degrees, most=5):
        y = np.interp(tick, degrees, down)
        shapes.append(f'<path class="{"grid" if tick else "zero"}" d="M0 {y:.1f}H{_COLUMNS}"/>')
        labels.append(f'<text x="-5" y="{y + 4:.1f}" text-anchor="end">{tick:g}°</text>')
    for name, edge in edges.items():
        for span in spans(np.isfinite(edge[0])):
            lower, upper = np.interp(edge[:, span], degrees, down)
            outline = _points(np.r_[xs[span], xs[span][::-1]], np.r_[lower, upper[::-1]])
            shapes.append(f'<path class="spread {name}" d="M{outline}z"/>')
    for name, values in lines.items():
        ys = np.interp(values, degrees, down)
        # A line breaks at a long gap in time, and a cycle is drawn as if it took a second.
        parts = runs(times / 100 if unit == "%" else times, values)
        kept = (list(_visible(run, xs, ys)) for run in parts)
        strokes = "".join(f"M{_points(xs[run], ys[run])}h0" for run in kept)
        shapes.append(f'<path class="line {name}" d="{strokes}"/>')
    return f'<div class="plot">{_svg(label, _HEIGHT, shapes, labels)}</div>'


def timeline(activities: Sequence[Figures]) -> str:
    """A strip with a colour for each kind of activity."""
    seconds, shapes = (activities[0]["start"], activities[-1]["end"]), []
    for one in activities:
        start, end = np.interp((one["start"], one["end"]), seconds, (0, _COLUMNS))
        shapes.append(
            f'<path class="doing {one["kind"]}" d="M{start:.1f} 0H{end:.1f}V26H{start:.1f}z"/>'
        )
    drawing = _svg("What the person does", 46, shapes, _time_labels(*seconds, " s", 46))
    return f'<div class="timeline">{drawing}</div>'


def sway_plot(path: np.ndarray) -> str:
    """`(n, 2)` metres forwards and to the left, seen from above with forwards up."""
    reach = 10 * math.ceil(np.abs(path).max() * 100 + 1e-9)  # millimetres
    ys, xs = 80 - path.T * 1000 * 76 / reach
    return (
        '<svg class="sway" width="160" height="180" role="img" aria-label="The path of the sway">'
        '<path class="grid" d="M4 4H156V156H4zM80 4V156M4 80H156"/>'
        f'<path class="line middle" d="M{_points(xs, ys)}"/>'
        f'<text x="80" y="173" text-anchor="middle">{2 * reach} mm across, forwards up</text></svg>'
    )


def _svg(label: str, height: int, shapes: list[str], labels: list[str]) -> str:
    return (
        f'<svg height="{height}" role="img" aria-label="{escape(label)}">'
        f'<svg viewBox="0 0 {_COLUMNS} {height}" preserveAspectRatio="none">{"".join(shapes)}</svg>'
        f"{''.join(labels)}</svg>"
    )


def _time_labels(start: float, end: float, unit: str, height: int) -> list[str]:
    return [
        f'<text x="{(tick - start) / (end - start):.2%}" y="{height - 5}" text-anchor="middle">'
        f"{tick:g}{unit}</text>"
        for tick in _ticks(start, end, most=4)
    ]


def _points(xs: np.ndarray, ys: np.ndarray) -> str:
    return " ".join(f"{x:.1f} {y:.1f}" for x, y in zip(xs.tolist(), ys.tolist(), strict=True))


def _ticks(low: float, high: float, most: int) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten."""
    if not high > low:
        return []
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(power * n for n in (1, 2, 5, 10) if (high - low) / (power * n) <= most)
    return [round(n * step, 9) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _visible(run: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> Iterator[int]:
    """The lowest and highest point in each column of pixels, so that no peak is lost."""
    for column in np.split(run, np.flatnonzero(np.diff(xs[run] // 2)) + 1):
        yield from sorted({column[ys[column].argmin()], column[ys[column].argmax()]})
