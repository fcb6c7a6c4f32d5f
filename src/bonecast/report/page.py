"""A report's figures as one HTML page. Those of an earlier release lack some keys."""

from collections.abc import Iterator, Mapping

import numpy as np

from bonecast.report.gait_figures import CYCLE
from bonecast.report.markup import (
    ANGLES,
    LIMBS,
    NO_NUMBER,
    TRUNK,
    below,
    counted,
    difference,
    document,
    how_seen,
    name_of,
    note,
    number,
    spread,
    table,
)
from bonecast.report.measures import GAIT_UNITS, TRANSFER_UNITS, split_side, trial_measures
from bonecast.report.plain import Figures
from bonecast.report.plots import plot, sway_plot, timeline
from bonecast.scene.skeleton import SIDES

_PLOTTED_PEOPLE = 20  # those with the most frames; the others get their tables only
_LEAST_PLOTTED = 0.05  # of the frames, in which an angle must be known to get a line
_KEY = " ".join(f'<span class="key {side}">{side}</span>' for side in SIDES)
_METHODS = {
    "five_times_sit_to_stand": "From the first movement until upright for the fifth time.",
    "chair_stand_30s": "Stands that are over half done within 30 s of the first movement.",
    "timed_up_and_go": "From the first movement until seated again. The standard distance is 3 m.",
    "standing_sway": "Of the middle of the trunk, which is not a force plate's centre of pressure.",
}


def page(figures: Figures) -> str:
    people = figures["people"]
    plotted = {p["person"] for p in sorted(people, key=lambda p: -p["frames"])[:_PLOTTED_PEOPLE]}
    links = (f'<a href="#person-{p["person"]}">Person {p["person"]}</a>' for p in people)
    parts = [f"<nav>{' '.join(links)}</nav>"] if len(people) > 1 else []
    parts += (part for p in people for part in _person(p, p["person"] in plotted))
    return document(figures["title"], figures["bonecast"], parts)


def activities(person: Figures) -> str:
    """The timeline, and the time that each kind of activity takes."""
    seconds: dict[str, float] = {}
    for one in person["activities"]:
        seconds[one["kind"]] = seconds.get(one["kind"], 0) + one["end"] - one["start"]
    keys = (
        f'<span class="swatch {kind}">{kind} {time:.1f} s</span>' for kind, time in seconds.items()
    )
    return f"<figure>{timeline(person['activities'])}<p>{' '.join(keys)}</p></figure>"


def cycle_plot(label: str, curves: Mapping[str, Figures | None]) -> str:
    """Each of a gait's curves that there is, by CSS class, with its standard deviation."""
    means, spreads = (
        {name: np.array(curve[key], float) for name, curve in curves.items() if curve}
        for key in ("mean", "sd")
    )
    if not means:
        return ""
    error = max(curve["error"] or 0 for curve in curves.values() if curve)
    drawing = plot(label, 100 * CYCLE, means, spreads=spreads, unit="%")
    return _figure(label, f"±{error:.0f}°" if error else "", drawing)


def _person(person: Figures, is_plotted: bool) -> Iterator[str]:
    times = np.array(person["times"])
    angles = {name: np.array(values, float) for name, values in person["angles"].items()}
    yield f'<section id="person-{person["person"]}">\n<h2>Person {person["person"]}</h2>'
    yield note(how_seen(person))
    if "activities" in person:
        yield activities(person)
    for test in person.get("tests", ()):
        yield from _test(test)
    if person.get("transfers"):
        yield from _transfers(person["transfers"])
    if person["gait"]:
        yield from _gait(person["gait"])
    if person["repetitions"]:
        yield "<h3>Repetitions</h3>"
    for found in person["repetitions"]:
        name, bands = found["angle"], [(one["start"], one["end"]) for one in found["each"]]
        lines = {_side(name): angles[name]}
        yield from _repetitions(found, plot(name_of(name), times, lines, bands=bands) * is_plotted)
    yield from _ranges(person)
    if is_plotted:
        yield from _plots(times, angles)
    yield "</section>"


def _tiles(tiles: Mapping[str, str]) -> str:
    cells = (f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in tiles.items())
    return f'<dl class="tiles">{"".join(cells)}</dl>'


def _test(test: Figures) -> Iterator[str]:
    yield f'<div class="together"><h3>{name_of(test["test"])}</h3>'
    yield note(f"{test['start']:.1f} s to {test['end']:.1f} s. {_METHODS[test['test']]}")
    measures = trial_measures([test])
    yield _tiles(
        {name_of(m.measure): number(m.value, m.unit, m.error, m.measure) for m in measures}
    )
    if test["test"] == "standing_sway" and test["area"]:
        yield sway_plot(np.array(test["path"]))
    yield "</div>"


def _transfers(transfers: list[Figures]) -> Iterator[str]:
    yield "<h3>Transfers</h3>"
    yield note("Each lasts as long as the hips rise from the seat, or sink to it.")
    yield table(
        ["", "Start", *map(name_of, TRANSFER_UNITS)],
        (
            [
                name_of(one["kind"]),
                number(one["start"], "s"),
                *(
                    number(one[key], unit, one["errors"][key])
                    for key, unit in TRANSFER_UNITS.items()
                ),
            ]
            for one in transfers
        ),
    )


def _gait(gait: Figures) -> Iterator[str]:
    errors, steps = gait.get("errors", {}), gait["steps"]
    yield f"<h3>Walking{' on a treadmill' * gait.get('on_treadmill', False)}</h3>"
    yield note(
        f"From {counted(len(steps), 'step')}, outside turns. A standard deviation (SD) takes three "
        "steps a side, is steady only after some 30, and includes the camera's error."
    )
    tiled = [key for key in ("speed", "cadence", "step_length", "step_width") if key in gait]
    yield _tiles({name_of(k): number(gait[k], GAIT_UNITS[k], errors.get(k)) for k in tiled})

    def cell(key: str, pair: Figures, side: str) -> str:
        unit, sd, count = GAIT_UNITS[key], pair.get(f"{side}_sd"), pair.get(f"{side}_count", 0)
        return number(pair[side], unit, errors.get(key)) + spread(sd, count, unit, key)

    yield table(
        ["", "Left", "Right", "Left minus right"],
        (
            [
                name_of(key),
                *(cell(key, pair, side) for side in SIDES),
                _sides(pair, GAIT_UNITS[key]),
            ]
            for key, pair in gait["left_against_right"].items()
        ),
        is_wide=True,
    )
    cycle = gait.get("cycle", {})
    names = dict.fromkeys(split_side(angle)[0] for angle in cycle)
    drawings = [cycle_plot(name_of(n), {s: cycle[f"{s}_{n}"] for s in SIDES}) for n in names]
    if any(drawings):
        yield f'<div class="together"><h4>From strike to strike: the mean and its SD {_KEY}</h4>'
        yield f'<div class="plots">{"".join(drawings)}</div></div>'
    yield "<details open><summary>Each step</summary>"
    yield table(
        ["Foot", "Strike", "Time", "Length", "Width"],
        (
            [
                step["side"].title(),
                *(number(time, "s") for time in (step["end"], step["end"] - step["start"])),
                *(number(step.get(key), "m") for key in ("length", "width")),
            ]
            for step in steps
        ),
    )
    yield "</details>"


def _repetitions(found: Figures, drawing: str) -> Iterator[str]:
    more = ", and one more that is unfinished" if found["ends_unfinished"] else ""
    yield (
        f'<details open class="counted"><summary>{name_of(found["angle"])}: <b>{found["count"]}</b>'
        f'{more} <span class="quiet">on average {number(found["mean_duration"], "s")} and '
        f"{number(found['mean_range'], 'deg', found.get('error'))}</span></summary>{drawing}"
    )
    yield table(
        ["", "Start", "Turn", "Duration", "Peak", "Range"],
        (
            [
                n,
                *(number(one[key], "s") for key in ("start", "turn", "duration")),
                *(number(one[key], "deg") for key in ("peak", "range")),
            ]
            for n, one in enumerate(found["each"], start=1)
        ),
    )
    yield "</details>"


def _sides(pair: Figures | None, unit: str) -> str:
    if not pair:
        return NO_NUMBER
    index = "" if pair["symmetry_index"] is None else f"index {pair['symmetry_index']:z.0f}%"
    return difference(pair["difference"], unit, pair.get("error")) + below(index)


def _ranges(person: Figures) -> Iterator[str]:
    ranges, pairs = person["range_of_motion"], person["left_against_right"]
    if not any(ranges.values()):
        return

    def cell(name: str) -> str:
        if not (found := ranges.get(name)):
            return NO_NUMBER
        share = found["share_of_frames"]
        return (
            number(found["range"], "deg", found.get("error"))
            + below(f"{number(found['min'], 'deg')} to {number(found['max'], 'deg')}")
            + below(f"in {share:.0%} of frames" * (share < 0.8))
        )

    during = person.get("range_of_motion_during")
    heading = name_of(f"range_in_{during}" if during else "range_of_motion")
    yield f'<div class="together"><h3>{heading}</h3>'
    yield table(
        ["", "Left", "Right", "Left minus right"],
        (
            [name_of(name), *(cell(f"{s}_{name}") for s in SIDES), _sides(pairs.get(name), "deg")]
            for name in LIMBS
        ),
        is_wide=True,
    )
    yield _tiles({name_of(name): cell(name) for name in TRUNK if name in ranges}) + "</div>"


def _plots(times: np.ndarray, angles: dict[str, np.ndarray]) -> Iterator[str]:
    drawings = []
    for name, (label, sign) in ANGLES.items():
        names = [name] if name in TRUNK else [f"{side}_{name}" for side in SIDES]
        lines = {
            _side(n): angles[n]
            for n in names
            if np.isfinite(angles.get(n, np.nan)).mean() > _LEAST_PLOTTED
        }
        if lines:
            drawings.append(_figure(label, sign, plot(label, times, lines)))
    if drawings:
        yield f'<h3>Angles throughout {_KEY}</h3>\n<div class="plots">{"".join(drawings)}</div>'


def _figure(label: str, remark: str, drawing: str) -> str:
    caption = f'{label} <span class="quiet">{remark}</span>'
    return f"<figure><figcaption>{caption}</figcaption>{drawing}</figure>"


def _side(angle: str) -> str:
    return split_side(angle)[1] or "middle"
