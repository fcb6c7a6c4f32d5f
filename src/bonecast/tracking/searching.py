"""A search of the whole frame, as a source of measurements.

It is due several times a second while there is anything new, and at once when anybody is in doubt.
It finds newcomers, and gives a second opinion on those who are followed.
"""

import math
from collections.abc import Sequence

import numpy as np

from bonecast.detection.calibration import SURE, calibrate
from bonecast.detection.detector import CHEST_ERROR, Detector, Places, is_near, trunks_of
from bonecast.detection.follower import long_axis
from bonecast.detection.forest.search import Known
from bonecast.detection.forest.working_image import levelling_for
from bonecast.detection.forest_output import ForestOutput, candidate_modes
from bonecast.detection.joint_votes import MODES
from bonecast.detection.mean_shift import WEIGHT
from bonecast.detection.measurements import NOBODY, merged, overlap, trunk
from bonecast.detection.view import from_view
from bonecast.jit import kernel
from bonecast.scene.motion import MAX_HIDDEN, SAME_TIME
from bonecast.scene.skeleton import CHEST, JOINT_COUNT
from bonecast.tracking.association import GATE
from bonecast.tracking.glances import Background
from bonecast.tracking.mounting import roll_towards
from bonecast.tracking.view import CameraView

RECOVERY_TIME = 0.2
"""Seconds within which a search must find a newcomer or a wrong limb. Higher saves time."""
_MAX_ROUTINE_STEP = 0.075
"""Seconds between frames beyond which each is searched in full. Higher saves time at low rates,
where predictions are poor."""
_MAX_UNSEARCHED, _MAX_UNREFINED = 0.65, 4.0
"""Seconds for which glances will do, and for which sparse searches and the forest's word will once
the same people have been there so long. Higher saves time, and leaves small faults for longer."""
_NEWS = 0.008
"""New square metres that call for a search: half a forearm. Higher finds newcomers later."""
_SURE_GOOD_JOINTS, _FAST_SURE_GOOD_JOINTS = 16.5, 11.0
"""More than a wrong skeleton gets at a wrong roll. Raising them probes more, and costs time."""
_SLIGHT_DROP = 0.7
"""Good joints lost since a search that call for the next. Higher saves time, and mends later."""
_STRONG_MODE, _MODE_GAP, _CERTAIN = 0.2, 0.15, 0.97
"""A mode of this weight disputes a joint so many metres away, unless the joint's confidence is
higher than the last. Raising the first two saves time, and leaves a wrong limb for longer."""
_MODE_SHARE, _MODE_REACH, _MODE_TIME = 0.33, 0.18, 0.35
"""The most of the way that a joint is pulled to its mode, the metres over which that fades, and the
seconds over which it is averaged. Raising the first two trusts the forest more, which jitters."""

_QUARTER_TURNS, _DIAGONALS = [90, 270, 180], [45, 315, 135, 225]
_PROBE_PAUSE = 0.09
"""Seconds between a sweep's probes. Higher spreads their cost, and finds people later."""
_PATIENCE, _LONG_PATIENCE, _POOR_GOOD_JOINTS = 0.15, 3.0, 10
"""Seconds without anybody sure before a sweep: the second while the same people stay in view, one
with more good joints than the last. Raising the first two saves time, and mends later."""
_MAX_PAUSE = 5.0
"""Seconds between sweeps while the same doubt lasts, or after losses. Higher saves time."""


class Searching:
    """A `Source`. Unless people are followed, it searches every frame.

    A routine search only confirms what is known. It samples sparsely what has changed or lies
    around people, and spares the refiner those whose poses the forest's votes bear out.
    """

    def __init__(self, view: CameraView, detector: Detector, is_followed: bool) -> None:
        self._view, self._detector, self._is_followed = view, detector, is_followed
        is_fast = detector.preset.stops_early
        self._rolls = RollSchedule(_FAST_SURE_GOOD_JOINTS if is_fast else _SURE_GOOD_JOINTS)
        self._images: dict[int, np.ndarray] = {}  # by roll, that of the last full search
        self._searched = self._glanced = self._full_at = self._stirred = self._lost = -math.inf
        self._background = Background()
        self._is_search = self._is_urgent = True

    def is_due(self) -> bool:
        view, clock, step = self._view, self._view.clock, self._view.step
        if view.has_lost:
            self._lost = clock
        is_steady = self._is_followed and SAME_TIME < step <= _MAX_ROUTINE_STEP
        self._is_urgent = view.has_newcomer or view.is_in_doubt or not is_steady
        # A weak newcomer needs two frames after the search to be confirmed.
        is_late = clock - self._glanced + 2 * step > RECOVERY_TIME + 0.1 * step
        self._is_search = self._is_urgent
        if is_late and not self._is_urgent:
            known = view.measured()
            if self._background.glance(view.image, known) > _NEWS or not self._is_settled(known):
                self._background.learn()
                self._is_search = True
        if is_late or self._is_urgent:
            self._glanced = clock
        return self._is_search or self._rolls.is_due(clock, False)

    def measure(self) -> np.ndarray:
        view, rolls, known = self._view, self._rolls, self._view.measured()
        found = self._search(known) if self._is_search else NOBODY
        people = merged(known, found) if len(known) else found
        if turns := rolls.probes(view.clock, self._is_search, people):
            rivals = self._probe(turns, people)
            found, people = merged(found, rivals), merged(people, rivals)
            view.lap("other rolls")
        roll = view.mounting.roll
        view.mounting.observe(view.frame, view.clock, people)
        if view.mounting.roll != roll:  # what was found at the old roll is not to be trusted
            found = merged(found[found["log_odds"] > SURE], self._detect(view.mounting.roll))
            people = merged(known, found)
        rolls.observe(people)
        return found

    def weigh(self, missed: np.ndarray) -> np.ndarray | float:
        return self._misses[missed] if self._is_search else math.nan

    def _is_settled(self, known: np.ndarray) -> bool:
        """Whether the last search will still do, for those who are followed."""
        view, good = self._view, known["good_joints"]
        usual = view.sightings["usual_good_joints"][known["track"]]
        is_sure = (good > self._rolls.sure_good_joints) & (good > usual - _SLIGHT_DROP)
        is_recent = view.clock - self._searched <= _MAX_UNSEARCHED
        is_calm = view.clock - self._lost > MAX_HIDDEN and not view.is_disputed
        return is_recent and is_calm and len(known) > 0 and bool(is_sure.all())

    def _search(self, known: np.ndarray) -> np.ndarray:
        """At the mounting's roll, and at those of the people who are not upright."""
        view, detector, clock = self._view, self._detector, self._view.clock
        is_calm = len(known) > 0 and not self._is_urgent and clock - self._lost > MAX_HIDDEN
        if not is_calm:
            self._stirred = clock
        is_routine = is_calm and clock < self._full_at
        if not is_routine:
            pause = min(clock - self._stirred + _MAX_UNREFINED / 4, _MAX_UNREFINED)
            self._images, self._full_at = {}, clock + pause
        self._gain = -math.expm1(-min(clock - self._searched, _MAX_UNSEARCHED) / _MODE_TIME)
        self._searched, view.is_disputed = clock, False
        self._misses = _misses(view.sightings, known, detector.weights.found)
        rows, expected = _expected(view.sightings)
        found, upright = NOBODY, view.mounting.roll
        for roll in (upright, *sorted(self._rolls.of_people - {upright})):
            places = expected @ levelling_for(roll).T if roll else expected
            if roll in self._images:
                output = detector.run_forest(
                    view.frame, roll, view.lap, Known(self._images[roll], places)
                )
            else:
                ready = None if roll else view.forest_output
                output = ready or detector.run_forest(view.frame, roll, view.lap)
                self._images[roll] = output.image
            borne_out, skipped, followed = self._corroborate(output, roll, known, is_routine)
            pairs = zip(rows.tolist(), places.tolist(), strict=True)
            missing = [place for row, place in pairs if row not in borne_out]
            people = detector.people(
                output, roll, missing, skipped, followed, view.step == math.inf
            )
            if roll != upright:
                people = merged(found, _credible(people, found, expected.tolist()))
            found = people
            view.lap("skeletons")
        return found

    def _corroborate(
        self, output: ForestOutput, roll: int, known: np.ndarray, is_routine: bool
    ) -> tuple[set[int], set[int], set[int]]:
        """The tracks that the votes bear out, their candidates, and those of all who are known."""
        borne_out, skipped, followed = set[int](), set[int](), set[int]()
        if not len(known):
            return borne_out, skipped, followed
        chests, levelling = output.candidates.chests, levelling_for(roll)
        places = (chests @ levelling).tolist()
        for person in known:
            row, chest = person["track"], person["positions"][CHEST].tolist()
            if own := [n for n, place in enumerate(places) if math.dist(place, chest) < GATE]:
                followed.update(own)
                modes, sighting = candidate_modes(output, own[0]), self._view.sightings[row]
                is_disputed = _weigh_modes(sighting, modes, chests[own[0]], levelling, self._gain)
                is_sure = person["log_odds"] + self._misses[row] > 0
                if is_routine and is_sure and not is_disputed:
                    borne_out.add(row)
                    skipped.update(own)
                    self._misses[row] = 0
        return borne_out, skipped, followed

    def _probe(self, turns: Sequence[int], people: np.ndarray) -> np.ndarray:
        """Search at the mounting's roll plus each of `turns`, until somebody is sure."""
        rivals = NOBODY
        for turn in turns:
            found = self._detect((self._view.mounting.roll + turn) % 360)
            rivals = merged(rivals, _credible(found, people, []))
            if (found["good_joints"] >= self._rolls.sure_good_joints).any():
                break
        return rivals

    def _detect(self, roll: int) -> np.ndarray:
        return self._detector.people(self._detector.run_forest(self._view.frame, roll), roll)


class RollSchedule:
    """At which rolls to search, so that people are found whichever way they point.

    Each search is at the mounting's roll, and at that of anybody who lies or leans. A sweep also
    probes the other rolls, one at a time: at the start, while nobody is sure, and after a loss.

    Attributes:
        of_people: The rolls at which the people in view are upright.
    """

    def __init__(self, sure_good_joints: float) -> None:
        self.sure_good_joints = sure_good_joints
        self.of_people: set[int] = set()
        self._sweep: list[int] = []
        self._count, self._patience = 0, _PATIENCE
        self._probed = self._sure = -math.inf

    def is_due(self, time: float, is_search: bool) -> bool:
        """A probe waits for a frame that is not searched, if there are such."""
        return bool(self._sweep) and time - self._probed >= _PROBE_PAUSE * (1 + 0.5 * is_search)

    def probes(self, time: float, is_search: bool, people: np.ndarray) -> list[int]:
        """The degrees from the mounting's roll at which this frame is to be probed as well."""
        if is_search:
            if self._probed == -math.inf:  # a still has no later frames
                sure = (one for one in people if one["good_joints"] >= self.sure_good_joints)
                is_sure = any(not _roll_of(one["positions"]) for one in sure)
                self._probed = self._sure = time
                self._sweep = _QUARTER_TURNS * is_sure + _DIAGONALS
                return [] if is_sure else _QUARTER_TURNS
            self._plan(time, max(people["good_joints"].tolist(), default=0), len(people))
        if self.is_due(time, is_search):
            self._probed = time
            return [self._sweep.pop(0)]
        return []

    def observe(self, people: np.ndarray) -> None:
        self.of_people = {roll for roll in map(_roll_of, people["positions"]) if roll is not None}

    def _plan(self, time: float, best: float, count: int) -> None:
        if best >= self.sure_good_joints:
            self._sure, self._patience = time, _LONG_PATIENCE
        elif not count:
            self._sure, self._patience = time, _PATIENCE
        elif best < _POOR_GOOD_JOINTS or count != self._count:
            self._patience = _PATIENCE
        is_lost, self._count = count < self._count, count
        if self._sweep:
            return
        doubted_for, rested_for = time - self._sure, time - self._probed
        is_in_doubt = doubted_for > self._patience and rested_for > min(doubted_for / 2, _MAX_PAUSE)
        if not count or is_in_doubt or (is_lost and rested_for > _MAX_PAUSE):
            self._sweep = _QUARTER_TURNS + _DIAGONALS


def _credible(found: np.ndarray, people: np.ndarray, expected: Places) -> np.ndarray:
    """Few point another way than the mounting says. So they must be sure, or known already."""
    if not len(found):
        return found
    is_known = [
        is_near(at, expected, 2 * CHEST_ERROR)
        or any(overlap(pose, other) for other in people["positions"])
        for at, pose in zip(trunks_of(found), found["positions"], strict=True)
    ]
    return found[(found["log_odds"] > SURE) | is_known]


def _roll_of(pose: np.ndarray) -> int | None:
    return roll_towards(long_axis(pose), step=90)


@kernel
def _expected(sightings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and trunks of the tracks that are expected. It resets what is usual for each."""
    rows, trunks, count = np.empty(len(sightings), np.int64), np.empty((len(sightings), 3)), 0
    for row in range(len(sightings)):
        sightings[row]["usual_good_joints"] = 0
        if sightings[row]["is_expected"]:
            for axis in range(3):
                trunks[count, axis] = trunk(sightings[row]["positions"], axis)
            rows[count], count = row, count + 1
    return rows[:count], trunks[:count]


@kernel
def _misses(sightings: np.ndarray, known: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each track, the logarithm of the chance that a search misses such a person."""
    misses, found = np.zeros(len(sightings)), known.copy()
    calibrate(weights, found)
    for person in found:
        misses[person["track"]] = -np.log1p(np.exp(person["log_odds"]))
    return misses


@kernel
def _weigh_modes(
    sighting: np.void, modes: np.ndarray, chest: np.ndarray, levelling: np.ndarray, gain: float
) -> bool:
    """Whether a candidate's `joint_modes` put a doubtful joint of a sighting somewhere else.

    Modes that are near update its `pull` by `gain`, since the forest and the follower err
    differently on real depth. `levelling` turns the camera's axes into those of `chest`.
    """
    pull, strongest, is_disputed = np.empty(3), from_view(modes.reshape(-1, 4), chest), False
    for joint in range(JOINT_COUNT):
        weight, squared = modes[joint, 0, WEIGHT], 0.0
        for axis in range(3):
            pull[axis] = -sighting["positions"][joint, axis]
            for along in range(3):
                pull[axis] += strongest[joint * MODES, along] * levelling[along, axis]
            squared += pull[axis] ** 2
        is_far = weight > _STRONG_MODE and squared > _MODE_GAP**2
        is_disputed |= is_far and sighting["confidence"][joint] < _CERTAIN
        share = _MODE_SHARE * np.exp(-squared / _MODE_REACH**2) if weight > 0 else 0.0
        for axis in range(3):
            change = share * pull[axis] - sighting["pull"][joint, axis]
            sighting["pull"][joint, axis] += gain * change
    return is_disputed
