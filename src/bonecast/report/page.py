"""A report's figures as one HTML page."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files

import numpy as np

from bonecast.report.figures import Figures
from bonecast.report.plots import plot
from bonecast.scene.skeleton import SIDES

# Each angle's name on the page, and what its sign means.
_LIMBS = {
    "knee": ("Knee flexion", "0 is straight"),
    "hip_flexion": ("Hip flexion", "+ forwards"),
    "hip_abduction": ("Hip abduction", "+ outwards"),
    "ankle": ("Ankle dorsiflexion", "+ toes up"),
    "knee_valgus": ("Knee valgus", "+ knee inwards"),
    "hip": ("Thigh elevation", "from the trunk, any way"),
    "shoulder": ("Arm elevation", "from the trunk, any way"),
    "shoulder_flexion": ("Shoulder flexion", "+ forwards"),
    "shoulder_abduction": ("Shoulder abduction", "+ outwards"),
    "elbow": ("Elbow flexion", "0 is straight"),
}
_TRUNK = {
    "trunk_lean": ("Trunk lean", "+ backwards"),
    "trunk_side_lean": ("Trunk side lean", "+ to the right"),
    "trunk_rotation": ("Trunk rotation", "+ to the left of the hips"),
    "pelvis_tilt": ("Pelvis tilt", "+ backwards"),
    "pelvis_obliquity": ("Pelvis obliquity", "+ left side up"),
    "pelvis_rotation": ("Pelvis rotation", "+ turned to the left"),
}
_FLOORS = {
    "known": "",
    "estimated": " No floor was seen, so the vertical is taken from how this person stands.",
    None: " No floor is known, so there is no gait, and no angle to the vertical.",
}
_NOTES = (
    "Angles come from estimated joint centres, and can be several degrees off; smaller "
    "differences mean nothing. Frames in which a limb is hidden or unsure are left out. "
    "The symmetry index is left minus right, as a percentage of their mean. "
    "This is not a medical device."
)
_PLOTTED_PEOPLE = 20  # those with the most frames; the others get their tables only


def page(figures: Figures) -> str:
    title, people = escape(figures["title"]), figures["people"]
    plotted = {p["person"] for p in sorted(people, key=lambda p: -p["frames"])[:_PLOTTED_PEOPLE]}
    links = (f'<a href="#person-{p["person"]}">Person {p["person"]}</a>' for p in people)
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            '<meta http-equiv="Content-Security-Policy" '
            "content=\"default-src 'none'; style-src 'unsafe-inline'\">",
            f"<title>{title}</title>",
            f"<style>\n{(files('bonecast.report') / 'page.css').read_text('utf-8')}</style>",
            f"<h1>{title}</h1>",
            f"<nav>{' '.join(links)}</nav>" if len(people) > 1 else "",
            *(part for p in people for part in _person(p, p["person"] in plotted)),
            f"<footer>{_NOTES} Made by Bonecast {escape(figures['bonecast'])}.</footer>\n</html>\n",
        ]
    )


def _person(person: Figures, is_plotted: bool) -> Iterator[str]:
    times = np.array(person["times"])
    angles = {name: np.array(values, float) for name, values in person["angles"].items()}
    yield f'<section id="person-{person["person"]}">\n<h2>Person {person["person"]}</h2>'
    yield (
        f'<p class="quiet">{person["frames"]} frames, from {person["start"]:.1f} s to '
        f"{person['end']:.1f} s.{_FLOORS[person['floor']]}</p>"
    )
    if person["gait"]:
        yield from _gait(person["gait"])
    yield "<h3>Repetitions</h3>"
    if not person["repetitions"]:
        yield '<p class="quiet">No joint went out and came back, other than in walking.</p>'
    for n, counted in enumerate(person["repetitions"]):
        name = counted["angle"]
        bands = [(one["start"], one["end"]) for one in counted["each"]]
        lines = {_side(name): angles[name]}
        drawing = plot(_label(name), times, lines, bands=bands, width=1000) if is_plotted else ""
        yield from _repetitions(counted, drawing, is_open=n == 0)
    yield from _ranges(person)
    if is_plotted:
        yield from _plots(times, angles)
    yield "</section>"


def _gait(gait: Figures) -> Iterator[str]:
    tiles = {
        "Speed": f"{gait['speed']:.2f} <small>m/s</small>",
        "Cadence": f"{gait['cadence']:.0f} <small>steps/min</small>",
        "Step length": f"{gait['step_length']:.2f} <small>m</small>",
        "Steps measured": len(gait["steps"]),
    }
    yield '<h3>Walking</h3>\n<dl class="tiles">'
    yield from (f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in tiles.items())
    yield "</dl>"
    sides = gait["left_against_right"]
    yield _table(
        ["", "Left", "Right", "Left minus right", "Symmetry index"],
        (
            [
                label,
                *(f"{sides[key][k]:z.2f} {unit}" for k in (*SIDES, "difference")),
                _percent(sides[key]["symmetry_index"]),
            ]
            for key, label, unit in (
                ("step_length", "Step length", "m"),
                ("step_time", "Step time", "s"),
            )
        ),
    )
    yield "<details><summary>Each step</summary>"
    yield _table(
        ["Step", "Foot", "From", "To", "Length"],
        (
            [n, step["side"], *_seconds(step, "start", "end"), f"{step['length']:.2f} m"]
            for n, step in enumerate(gait["steps"], start=1)
        ),
    )
    yield "</details>"


def _repetitions(counted: Figures, drawing: str, is_open: bool) -> Iterator[str]:
    more = ", and one more that is unfinished" if counted["ends_unfinished"] else ""
    yield (
        f"<details{' open' * is_open}><summary>{_label(counted['angle'])}: "
        f'<b>{counted["count"]}</b>{more} <span class="quiet">· on average '
        f"{counted['mean_duration']:.1f} s and {counted['mean_range']:.0f}°</span></summary>"
    )
    yield drawing
    yield _table(
        ["Repetition", "Start", "Turn", "End", "Duration", "Angle at the turn", "Range"],
        (
            [
                n,
                *_seconds(one, "start", "turn", "end", "duration"),
                *_degrees(one, "peak", "range"),
            ]
            for n, one in enumerate(counted["each"], start=1)
        ),
    )
    yield "</details>"


def _ranges(person: Figures) -> Iterator[str]:
    ranges, compared = person["range_of_motion"], person["left_against_right"]

    def cells(name: str) -> list[str]:
        if not (found := ranges.get(name)):
            return ["not seen", ""]
        share = found["share_of_frames"]
        part = f' <span class="quiet">in {share:.0%} of frames</span>' if share < 0.8 else ""
        low, high, size = _degrees(found, "min", "max", "range")
        return [f"{low} to {high}{part}", f"<b>{size}</b>"]

    def difference(name: str) -> list[str]:
        if not (pair := compared.get(name)):
            return ["", ""]
        return [*_degrees(pair, "difference"), _percent(pair["symmetry_index"])]

    yield "<h3>Range of motion, left against right</h3>"
    yield _table(
        ["", "Left", "Range", "Right", "Range", "Left minus right", "Symmetry index"],
        (
            [label, *cells(f"left_{name}"), *cells(f"right_{name}"), *difference(name)]
            for name, (label, _) in _LIMBS.items()
        ),
    )
    yield _table(
        ["", "Lowest to highest", "Range"],
        ([label, *cells(name)] for name, (label, _) in _TRUNK.items() if name in ranges),
    )


def _plots(times: np.ndarray, angles: dict[str, np.ndarray]) -> Iterator[str]:
    key = " ".join(f'<span class="key {side}">{side}</span>' for side in SIDES)
    yield f'<h3>Angles {key}</h3>\n<div class="plots">'
    for name, (label, sign) in (_LIMBS | _TRUNK).items():
        names = [f"{side}_{name}" for side in SIDES] if name in _LIMBS else [name]
        lines = {_side(n): angles[n] for n in names if np.isfinite(angles.get(n, np.nan)).any()}
        if lines:
            yield (
                f'<figure><figcaption>{label} <span class="quiet">{sign}</span></figcaption>'
                f"{plot(label, times, lines)}</figure>"
            )
    yield "</div>"


def _side(angle: str) -> str:
    return "middle" if angle in _TRUNK else angle.partition("_")[0]


def _label(angle: str) -> str:
    side, _, name = angle.partition("_")
    return _TRUNK[angle][0] if angle in _TRUNK else f"{side.title()} {_LIMBS[name][0].lower()}"


def _degrees(figures: Figures, *keys: str) -> list[str]:
    return [f"{figures[key]:z.0f}°" for key in keys]


def _seconds(figures: Figures, *keys: str) -> list[str]:
    return [f"{figures[key]:.2f} s" for key in keys]


def _percent(value: float | None) -> str:
    return "" if value is None else f"{value:z.0f}%"


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Cells are HTML, and the first of each row names it."""
    lines = ["<tr>" + "".join(f'<th scope="col">{head}</th>' for head in heads) + "</tr>"]
    for name, *cells in rows:
        data = "".join(f"<td>{cell}</td>" for cell in cells)
        lines.append(f'<tr><th scope="row">{name}</th>{data}</tr>')
    return '<div class="table"><table>\n' + "\n".join(lines) + "\n</table></div>"
