"""A tell's accuracy against lead time, as SVG."""

from html import escape

from bonecast.forecast.tells.events import LEADS
from bonecast.forecast.tells.fitting import CrossValidation

_WIDTH, _HEIGHT = 720, 440
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 690, 64, 350
_INK, _FAINT, _LINE = "#222", "#e3e3e3", "#1668b3"
_LONGEST_TITLE = 70


def plot(report: CrossValidation) -> str:
    """Time runs to the right, and the event is at the right edge."""
    names = ", ".join(report.events)
    names = names if len(names) <= _LONGEST_TITLE else names[: _LONGEST_TITLE - 1] + "…"
    count = f"{sum(report.events.values())} events of {len(report.by_subject)} subjects"
    shapes = [
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>',
        _text(_LEFT, 26, f"Outcomes: {names}", "start", 'font-size="16" font-weight="bold"'),
        _text(_LEFT, 46, f"Share called right for unseen people; {count}", "start"),
        _text((_LEFT + _RIGHT) / 2, _BOTTOM + 40, "Milliseconds before the event"),
    ]
    for share in (0, 0.25, 0.5, 0.75, 1):
        shapes += [
            _level(share, _FAINT, "none"),
            _text(_LEFT - 8, _y(share) + 4, f"{share:.0%}", "end"),
        ]
    shapes += [_text(_x(lead), _BOTTOM + 19, f"{1000 * lead:.0f}") for lead in LEADS[::4]]
    baselines = [
        ("Chance", report.chance, "#777", "2 4"),
        ("Pose 1 s before", report.pose_control, "#c25b00", "8 4"),
        ("Order of events alone", report.order_control, "#7b4ea3", "8 4 2 4"),
    ]
    for n, (name, level, colour, dashes) in enumerate(baselines):
        if level is not None:
            x, y = _LEFT + 185.0 * n, _HEIGHT - 22.0
            shapes += [_level(level, colour, dashes), _path([(x, y), (x + 28, y)], colour, dashes)]
            shapes.append(_text(x + 34, y + 4, f"{name} {level:.0%}", "start"))
    curve = [(_x(lead), _y(share)) for lead, share in report.by_lead.items()]
    x, y = _x(report.lead), _y(report.accuracy)
    shapes += [
        _path(curve, _LINE, "none", width=2.5),
        f'<circle cx="{x:.1f}" cy="{y:.1f}" r="5" fill="{_LINE}"/>',
        _text(x - 9, y - 6, f"{report.accuracy:.0%}", "end", 'font-weight="bold"'),
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" font-size="13" fill="{_INK}">\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )


def _x(lead: float) -> float:
    return _RIGHT - (_RIGHT - _LEFT) * lead / LEADS[-1]


def _y(share: float) -> float:
    return _BOTTOM - (_BOTTOM - _TOP) * share


def _text(x: float, y: float, text: str, anchor: str = "middle", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {style}>{escape(text)}</text>'


def _level(share: float, colour: str, dashes: str) -> str:
    return _path([(_LEFT, _y(share)), (_RIGHT, _y(share))], colour, dashes)


def _path(points: list[tuple[float, float]], colour: str, dashes: str, width: float = 1.5) -> str:
    corners = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return (
        f'<polyline points="{corners}" fill="none" stroke="{colour}" stroke-width="{width}" '
        f'stroke-dasharray="{dashes}"/>'
    )
