"""Split a recording into what the person is doing."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bonecast.geometry.rotations import unit
from bonecast.report.gait import Step, find_walks
from bonecast.report.repetitions import Movements, Repetition, find_repetitions
from bonecast.report.signals import LONGEST_GAP, at, averaged, change, spans
from bonecast.report.subject import LEVEL, Subject
from bonecast.report.transfers import Transfer, find_postures
from bonecast.scene.skeleton import SIDES

COUNTED = {
    f"{side}_{joint}": least
    for joint, least in (("knee", 25), ("hip", 20), ("shoulder", 30), ("elbow", 30))
    for side in SIDES
} | {"trunk_lean": 20, "trunk_side_lean": 15, "trunk_rotation": 20}
"""The angles whose repetitions are counted, and by how many degrees each must move at least."""

_ABOVE_NOISE = 2.0  # times its error that an angle must move, too
_TURN_SPEEDS, _LEAST_TURN = (20.0, 45.0), 60.0  # degrees a second, throughout and at most; degrees
_SHORT_STEP = 0.12  # lengths of the leg that each foot moves in a turn, as it does not in a twist
_TRAVEL = 0.6  # the same, in two seconds of a walk whose steps cannot be made out
_RAISED_THIGH = 0.5  # of its length, by which one knee is higher than the other
_KICK = 0.7  # seconds on either side of that
_STEPS_OF_A_MARCH = 4  # in a row. Fewer beside a kick are its footwork
_STEP_RANGES = {"knee": 70, "hip": 40}  # the most degrees
_SLOWEST_WALK = 0.2  # metres a second
_SHORTEST = 0.5  # seconds. A posture that lasts less belongs to the movement beside it
_REST = 0.3  # seconds on either side of a movement that belong to it
_SETTLING = 1.0  # seconds
_PAUSE = 3.0  # seconds between two movements of one exercise
_POSTURES = ("standing", "sitting", "other")


class Turn(NamedTuple):
    """Seconds, degrees to the left, and the most degrees in a second."""

    start: float
    end: float
    angle: float
    peak_speed: float


class Period(NamedTuple):
    """Some frames, and what somebody does in them."""

    kind: str
    frames: slice


@dataclass(frozen=True)
class Activities:
    """What one person does.

    Attributes:
        kinds: `(n,)`: "standing", "sitting", "walking", "turning", "transfer", "exercise", or
            "other" for any other posture, and where the legs do not show.
        periods: The same as stretches of frames, which no long gap divides.
        steps: Those that are not part of a turn.
        movements: By angle.
    """

    kinds: np.ndarray
    periods: list[Period]
    steps: list[Step]
    turns: list[Turn]
    transfers: list[Transfer]
    movements: dict[str, Movements]


def find_activities(subject: Subject) -> Activities:
    times, postures = subject.times, find_postures(subject)
    kinds = np.full(len(times), "other", "U8")
    for run in subject.stretches:  # with the frames that a short gap leaves out
        frames = np.arange(run[0], run[-1] + 1)
        known = run[np.searchsorted(run, frames)]
        kinds[frames[postures.is_standing[known]]] = "standing"
        kinds[frames[postures.is_sitting[known]]] = "sitting"
    is_sitting = kinds == "sitting"
    is_kicking = _is_kicking(subject)
    steps = [
        step
        for walk in find_walks(subject)
        if len(walk) >= _STEPS_OF_A_MARCH
        or not subject.between((walk[0].start, walk[-1].end))[is_kicking].any()
        for step in walk
    ]
    turns = [
        turn
        for turn in _turns(subject)
        if not is_kicking[slice(*np.searchsorted(times, turn[:2]))].any()
    ]
    # A walk begins before its first strike, and ends after its last.
    strides = ((step.start - step.duration, step.end + step.duration) for step in steps)
    is_walking = (subject.between(*strides) | _is_travelling(subject)) & ~is_kicking
    is_walking |= subject.between(*((step.start, step.end) for step in steps))
    kinds[is_walking & ~is_sitting] = "walking"
    kinds[(is_turning := subject.between(*(turn[:2] for turn in turns))) & ~is_sitting] = "turning"
    kinds[subject.between(*((one.onset, one.end) for one in postures.transfers))] = "transfer"
    _absorb_short_postures(times, kinds)

    is_free = np.isin(kinds, _POSTURES)
    movements = {
        name: _movements(subject, name, is_free, is_sitting)
        for name in COUNTED
        if name in subject.angles
    }
    # Half a movement counts too, unless it only leads into a walk or a transfer, or out of one.
    busy = times[~is_free]
    periods = [(one.start, one.end) for found in movements.values() for one in found.repetitions]
    periods += [
        (start, end)
        for found in movements.values()
        for start, end in found.periods
        if not np.ptp(np.searchsorted(busy, (start - _SETTLING, end + _SETTLING)))
    ]
    is_exercise = subject.between(*((start - _REST, end + _REST) for start, end in periods))
    for pause in spans(~is_exercise):
        if pause.start and pause.stop < len(times) and is_free[pause].all():
            is_exercise[pause] = times[pause.stop] - times[pause.start] < _PAUSE
    kinds[is_exercise & is_free] = "exercise"
    _absorb_short_postures(times, kinds)

    middles = np.searchsorted(times, [(step.start + step.end) / 2 for step in steps])
    straight = [step for step, n in zip(steps, middles, strict=True) if not is_turning[n]]
    return Activities(kinds, _periods(times, kinds), straight, turns, postures.transfers, movements)


def _movements(
    subject: Subject, name: str, is_free: np.ndarray, is_sitting: np.ndarray
) -> Movements:
    """Of one angle, whose rest depends on the posture."""
    found = []
    for is_seated in (False, True):
        frames = is_free & (is_sitting == is_seated) & np.isfinite(subject.angles[name])
        if frames.sum() >= 3:
            least = np.fmax(COUNTED[name], _ABOVE_NOISE * subject.angle_error(name, frames))
            rest = _rest(name, subject.angles[name][frames], is_seated)
            angle = np.where(frames, subject.angles[name], np.nan)
            found.append(find_repetitions(subject.times, angle, least, rest))
    return Movements(
        sorted(
            one for part in found for one in part.repetitions if not _is_a_step(subject, name, one)
        ),
        [period for part in found for period in part.periods],
        any(part.is_under_way for part in found),
    )


def _is_a_step(subject: Subject, name: str, one: Repetition) -> bool:
    """Whether a leg only bends on its foot's way to another place, and not there, as in a lunge."""
    side, _, joint = name.partition("_")
    if one.range >= _STEP_RANGES.get(joint, 0):
        return False
    moments = one.start, one.end, one.turn - 0.1, one.turn + 0.1
    places = at(moments, subject.times, subject.pair("ankle")[:, SIDES.index(side)]) * LEVEL
    moved, at_turn = np.linalg.norm(places[1::2] - places[::2], axis=1)
    return bool(moved > _SHORT_STEP * subject.leg and at_turn / 0.2 > _SLOWEST_WALK)


def _rest(name: str, degrees: np.ndarray, is_seated: bool) -> float:
    """A straight leg or trunk, unless a seat bends the knee. An arm may also be held bent or up."""
    if name.startswith("trunk"):
        return float(np.clip(np.median(degrees), -10, 10))
    if name.endswith(("knee", "hip")):
        return 180.0 * (is_seated and name.endswith("knee"))
    is_far = degrees > np.percentile(degrees, (1, 99)).mean()
    return 180.0 * bool(is_far[0] and is_far[-1] and is_far.mean() > 2 / 3)


def _turns(subject: Subject) -> list[Turn]:
    """Where somebody steps round to face another way, and stays so."""
    turns = []
    for stretch in subject.stretches:
        # No turn is timed across a swap of front and back.
        swaps = np.flatnonzero(np.diff(np.cumsum(subject.is_flipped)[stretch])) + 1
        for run in (part for part in np.split(stretch, swaps) if len(part) >= 3):
            times, ankles = subject.times[run], subject.pair("ankle")[run] * LEVEL
            heading = np.degrees(np.unwrap(np.arctan2(*subject.forward[run, ::2].T)))
            speed = np.gradient(averaged(times, averaged(times, heading, 0.5), 0.3), times)
            for span in spans(speed > _TURN_SPEEDS[0]) + spans(speed < -_TURN_SPEEDS[0]):
                start, end = times[span][[0, -1]].tolist()
                before, after = (
                    np.median(at(moment + np.linspace(0, way, 9), times, heading))
                    for moment, way in ((start, -1), (end, 1))
                )
                angle, peak = heading[span][-1] - heading[span][0], np.abs(speed[span]).max()
                moved = np.linalg.norm(ankles[span] - ankles[span][0], axis=2).max(axis=0).min()
                if (
                    min(abs(angle), (after - before) * np.sign(angle)) >= _LEAST_TURN
                    and peak >= _TURN_SPEEDS[1]
                    and moved >= _SHORT_STEP * subject.leg
                ):
                    turns.append(Turn(start, end, float(angle), float(peak)))
    return sorted(turns)


def _is_kicking(subject: Subject) -> np.ndarray:
    """`(n,)`: true around a thigh that is raised as in no walk. A kick may pivot or step."""
    down = unit(subject.pair("hip") - subject.pair("knee"))[..., 1]
    is_raised = np.abs(down[:, 0] - down[:, 1]) > _RAISED_THIGH
    return averaged(subject.times, is_raised, 2 * _KICK) > 0.1 / (2 * _KICK)


def _is_travelling(subject: Subject) -> np.ndarray:
    """`(n,)`: true where both feet get somewhere, whether or not the steps can be measured."""
    flags = np.zeros(len(subject.times), bool)
    for run in subject.stretches:
        times, ankles = subject.times[run], subject.pair("ankle")[run] * LEVEL
        moved = np.linalg.norm(change(times, ankles, 2.0), axis=2).min(axis=1)
        velocity = np.gradient(averaged(times, subject.hips[run] * LEVEL, 0.5), times, axis=0)
        for span in spans(np.linalg.norm(velocity, axis=1) > _SLOWEST_WALK):
            if moved[span].max() > _TRAVEL * subject.leg:
                flags[run[span][0] : run[span][-1] + 1] = True
    return flags


def _absorb_short_postures(times: np.ndarray, kinds: np.ndarray) -> None:
    """Give a moment between two movements to the one that is not a transfer."""
    for span in spans(np.isin(kinds, _POSTURES)):
        beside = {kinds[n] for n in (span.start - 1, span.stop) if 0 <= n < len(kinds)}
        if np.ptp(times[span]) < _SHORTEST and (movements := beside - {"transfer"}):
            kinds[span] = max(movements)


def _periods(times: np.ndarray, kinds: np.ndarray) -> list[Period]:
    is_new = (kinds[1:] != kinds[:-1]) | (np.diff(times) > LONGEST_GAP + 1e-6)
    edges = [0, *(np.flatnonzero(is_new) + 1).tolist(), len(times)]
    return [Period(str(kinds[a]), slice(a, b)) for a, b in pairwise(edges)]
