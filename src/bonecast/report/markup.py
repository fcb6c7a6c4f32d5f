"""What the pages share: their frame, their tables, and how figures are named and written."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from bonecast.report.measures import split_side
from bonecast.report.plain import CLEAR, Figures

# Each angle's name on a page, and what its sign means.
LIMBS = {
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
TRUNK = {
    "trunk_lean": ("Trunk lean", "+ backwards"),
    "trunk_side_lean": ("Trunk side lean", "+ to the right"),
    "trunk_rotation": ("Trunk rotation", "+ to the left of the hips"),
    "pelvis_tilt": ("Pelvis tilt", "+ backwards"),
    "pelvis_obliquity": ("Pelvis obliquity", "+ left side up"),
    "pelvis_rotation": ("Pelvis rotation", "+ turned to the left"),
}
ANGLES = LIMBS | TRUNK | {"shoulder_plane": ("Arm's plane of elevation", "0 out, 90 in front")}
NO_NUMBER = '<span class="quiet">&ndash;</span>'

_NAMES = {key: name for key, (name, _) in ANGLES.items()} | {
    **{"five_times_sit_to_stand": "Five times sit-to-stand", "time": "Time"},
    **{"chair_stand_30s": "30-second chair stand", "timed_up_and_go": "Timed Up and Go"},
    **{"time_to_sitting": "Time until seated again", "distance": "Distance"},
    **{"forward_rms": "Forwards, RMS", "sideways_rms": "Sideways, RMS", "area": "95% ellipse"},
    **{"gait": "Walking", "range_in_exercise": "Range of motion in the exercise"},
    **{"range_in_transfer": "Range of motion in the transfers"},
    **{"range_in_walking": "Range of motion in walking"},
    **{"range_in_stationary": "Range of motion on the spot"},
}
# By unit, and by measure where that differs: the factor, the unit shown, and the decimals.
_FORMATS = {
    **{"deg": (1, "°", 0), "s": (1, " s", 2), "m": (100, " cm", 1), "m/s": (1, " m/s", 2)},
    **{"%": (1, "%", 1), "steps/min": (1, "/min", 0), "count": (1, "", 0)},
    **{"distance": (1, " m", 1), "area": (1e4, " cm²", 1), "mean_speed": (1000, " mm/s", 0)},
    **dict.fromkeys(("forward_rms", "sideways_rms"), (1000, " mm", 1)),
    **dict.fromkeys(("step_time_sd", "stride_time_sd"), (1000, " ms", 0)),
}
_FLOORS = {
    "known": "",
    "estimated": " No floor was seen, so the vertical is taken from how this person stands.",
    None: " No floor is known, so there is no gait, and no angle to the vertical.",
}
_NOTES = (
    "± is the error that two in three such figures were within, on simulated video of people who "
    "were seen as well as this. Real cameras and clothes may do worse. A difference is in bold if "
    f"it is over {CLEAR:g} times its error, which takes in any spread between steps. "
    "A dash is a figure that the recording cannot tell. "
    "The symmetry index is left minus right, as a percentage of their mean. "
    "This is not a medical device."
)


def document(title: str, version: str, parts: Iterable[str]) -> str:
    """A whole page, which loads nothing else and runs no script."""
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            '<meta http-equiv="Content-Security-Policy" '
            "content=\"default-src 'none'; style-src 'unsafe-inline'\">",
            f"<title>{escape(title)}</title>",
            f"<style>\n{(files('bonecast.report') / 'page.css').read_text('utf-8')}</style>",
            f"<h1>{escape(title)}</h1>",
            *parts,
            f"<footer>{_NOTES} Made by Bonecast {escape(version)}.</footer>\n</html>\n",
        ]
    )


def table(heads: Sequence[str], rows: Iterable[Sequence[object]], *, is_wide: bool = False) -> str:
    """Cells are HTML, and the first of each row names it.

    Args:
        is_wide: It has three full columns, so on a phone each row's name goes above them.
    """
    head = "".join(f'<th scope="col">{head}</th>' for head in heads)
    lines = (
        f'<tr><th scope="row">{name}</th>{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>\n'
        for name, *cells in rows
    )
    kind = ' class="wide"' * is_wide
    return f"<table{kind}><thead><tr>{head}</tr></thead>\n{''.join(lines)}</table>"


def note(text: str) -> str:
    return f'<p class="quiet">{text}</p>'


def below(text: str) -> str:
    """A smaller line, in a table's cell."""
    return f'<span class="below">{text}</span>' if text else ""


def spread(sd: float | None, count: int, unit: str, key: str) -> str:
    """What a mean rests on, for a table's cell."""
    return below("" if sd is None else f"SD {number(sd, unit, key=f'{key}_sd')}") + below(
        f"n = {count}" * bool(count)
    )


def name_of(key: str) -> str:
    """Of an angle, a test or a measure, with its side if it has one."""
    name, side = split_side(key)
    text = _NAMES.get(name, name.replace("_", " ").capitalize())
    return f"{side.title()} {text.lower()}" if side else text


def number(value: float | None, unit: str, error: float | None = None, key: str = "") -> str:
    """A figure with its error, which never reads as 0."""
    if value is None:
        return NO_NUMBER
    factor, shown, digits = _FORMATS.get(key) or _FORMATS[unit]
    digits += unit == "count" and value != round(value)
    text = f'<span class="whole">{value * factor:z.{digits}f}{shown}</span>'
    if error is None:
        return text
    steps = max(round(error * factor * 10**digits), 1)
    return f"{text} <small>±{steps / 10**digits:.{digits}f}</small>"


def difference(value: float | None, unit: str, error: float | None, key: str = "") -> str:
    """The same with a sign, and in bold if the error cannot explain it."""
    text = number(value, unit, error, key)
    if value is not None and value > 0 and number(value, unit, key=key) != number(0, unit, key=key):
        text = text.replace(">", ">+", 1)
    return f"<b>{text}</b>" if value and error and abs(value) > CLEAR * error else text


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def how_seen(person: Figures) -> str:
    """A few sentences on what all of a person's figures rest on."""
    text = f"{person['frames']} frames, from {person['start']:.1f} s to {person['end']:.1f} s"
    if not (view := person.get("view")):
        return f"{text}.{_FLOORS[person['floor']]}"
    text += f", at {view['fps']:.0f} a second"
    if view["distances"]:
        near, far = view["distances"]
        text += f", {near} m" if near == far else f", {near} to {far} m"
        text += " from the camera"
    text += f".{_FLOORS[person['floor']]}"
    if not view["confidence"]:
        text += " These tracks do not say how well each joint was seen, so no error is known."
    if lost := [region.replace("_", " ") for region in view["unresolved"]]:
        text += (
            f" <b>Not made out well enough for angles: {', '.join(lost)}.</b> Bring the person "
            "nearer and fully into view, or use a sharper camera."
        )
    return text
