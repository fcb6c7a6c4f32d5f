"""The dense network as a source of measurements.

It knows beds, embraces, bodies that are half in view and the things that pass for people, and it
takes ten times as long as a usual frame. So the accurate preset scans every frame, and the others
scan when in doubt, as far as a budget allows.
"""

import math

import numpy as np

from bonecast.detection.calibration import SURE
from bonecast.detection.config import UNSURE_GOOD_JOINTS
from bonecast.detection.dense import grouped
from bonecast.detection.detector import Detector
from bonecast.detection.follower import long_axis
from bonecast.detection.forest.working_image import levelling_for, resampler_for
from bonecast.detection.measurements import (
    MEASUREMENT,
    NOBODY,
    ONE_PLACE,
    beats,
    faces_away,
    joint_gap,
)
from bonecast.detection.visibility import seen_joints
from bonecast.jit import kernel
from bonecast.scene.motion import MAX_HIDDEN
from bonecast.scene.skeleton import JOINT_COUNT, MIRROR
from bonecast.tracking import fusion
from bonecast.tracking.assignment import best_assignment
from bonecast.tracking.glances import Background
from bonecast.tracking.mounting import roll_towards
from bonecast.tracking.tracks import TRACK
from bonecast.tracking.view import SIGHTING, CameraView, copy_pose, measurements_from

_WEIGHT, _UNSEEN = 3.0, -6.0
"""What its log-odds count for, beside those of the search and the follower, which err together;
and those of a pose on which it sees nobody. Raising the first trusts it more."""
_LEAST = -3.0
"""The log-odds of a group that is worth a second look, or a verdict."""
_NEWCOMER = 1.0
"""The log-odds that somebody needs whom no other source has. Higher finds fewer, real or not."""
_COST, _SAVINGS, _ROUTINE, _IDLE = 120, 3, 300, 1800
"""Frames that pay for one scan, the scans that can be saved up, and the frames between those that
no doubt calls for, with and without anything new. More save time, and leave faults for longer."""
_NEWS = 0.2
"""New square metres that are worth such a scan: half a person. Higher misses smaller people."""
_APPEAL = 6
"""Frames after a new refutation until the next scan, since one frame can mislead it."""
_SUPPORT_TIME, _SUPPORT_FRAMES = 0.25, 6
"""Seconds for which its word keeps somebody whom the others doubt, and the frames until it is given
again, which no budget limits. Higher saves time, and keeps those who have left for longer."""
_PASSES, _MIN_GAIN = 3, 0.3
"""The most that the follower polishes its skeletons, and the good joints that a pass must add."""
_SURE_JOINT, _TETHER = 0.96, 0.045
"""The follower is the more exact, but can be sure of a reflection or a smear. So a joint of which
the dense network is this sure stays within so many metres. Higher trusts the follower more."""
_GUESS = 0.6
"""The follower keeps to its own guess of a hidden joint. So in each frame that goes this share of
the way to the dense network's. Higher is sooner right, and less steady."""
_JUMP = 0.12
"""Metres by which a joint is put right without that counting as movement."""


class Scanning:
    """A `Source`, which comes after the others that measure, as number `place`."""

    def __init__(self, view: CameraView, detector: Detector, place: int) -> None:
        self._view, self._detector, self._place = view, detector, place
        self._is_thorough = detector.preset.scans_always
        self._credit, self._waited, self._is_needed = _COST * _SAVINGS, 0, False
        self._voters, self._refuted = np.zeros((0, 3)), 0
        self._background, self._patience = Background(), _IDLE

    def is_due(self) -> bool:
        if self._is_thorough:
            return True
        if not 0 < (view := self._view).gap <= MAX_HIDDEN:  # a still is to cost no more than that
            self._waited += 1
            return False
        if self._waited == 0:  # the last frame was scanned
            refuted = int((view.sightings["verdicts"][:, self._place] < 0).sum())
            self._patience, self._refuted = _APPEAL if refuted > self._refuted else _IDLE, refuted
            self._new_area()
            self._background.learn()
        self._waited, self._credit = self._waited + 1, min(self._credit + 1, _COST * _SAVINGS)
        is_stale = view.clock - view.looked[self._place] > _SUPPORT_TIME
        is_doubted = _doubts(view.sightings, self._place, is_stale)
        if self._is_needed and (view.has_newcomer or self._waited >= _SUPPORT_FRAMES):
            return True
        is_new = view.looked[self._place] == -math.inf
        if self._waited % _ROUTINE == 0 and self._new_area() > _NEWS:
            self._patience = 0
        is_wanted = is_doubted or view.has_lost or is_new or self._waited >= self._patience
        if is_due := is_wanted and self._credit >= _COST:
            self._credit -= _COST
        return is_due

    def measure(self) -> np.ndarray:
        view, known = self._view, self._view.measured()
        found = self._people()
        view.lap("dense network")
        owners = best_assignment(_likeness(found, known))
        verdicts, self._waited, self._is_needed = _WEIGHT * found["log_odds"], 0, False
        for n, owner in enumerate(owners.tolist()):
            if owner >= 0:
                sighting = view.sightings[known[owner]["track"]]
                others = sighting["verdicts"][: self._place].sum()
                has_moved = math.dist(sighting["positions"][0], sighting["scanned"]) > ONE_PLACE
                if verdicts[n] < 0 and _is_beyond_doubt(sighting):
                    verdicts[n] = 0
                elif verdicts[n] < 0 < others and not has_moved:  # the others know no lookalikes
                    verdicts[n] = max(verdicts[n] - others, _WEIGHT * _UNSEEN)
                elif others > SURE / 2 and not self._is_thorough:
                    verdicts[n] = 0  # they need no help, which would outlast their leaving
                self._is_needed |= bool(others < 0 < verdicts[n])
                if self._is_thorough or others < 0:
                    self._mend(sighting, found[n : n + 1], known[owner : owner + 1])
                found[n] = known[owner]
                for field in ("positions", "confidence"):
                    found[n][field] = sighting[field]
                sighting["scanned"] = sighting["positions"][0]
            elif found[n]["log_odds"] > _NEWCOMER:
                found[n] = self._best(found[n : n + 1], NOBODY)
                self._is_needed = True
            else:
                verdicts[n] = -np.inf
        found["log_odds"] = verdicts
        view.lap("polishing")
        return found[verdicts > -np.inf]

    def weigh(self, missed: np.ndarray) -> np.ndarray:
        """It refutes a pose only if hardly any of its joints has a voter nearby.

        A refutation that is to stand for long also needs the pose in plain view, since people pass
        behind each other. Of a track that has no pose in this frame it learns nothing, so a
        refutation stands.
        """
        sightings = self._view.sightings
        verdicts = np.minimum(sightings["verdicts"][missed, self._place], 0)
        for n in np.flatnonzero(sightings["log_odds"][missed] > -np.inf):
            pose = sightings["positions"][missed[n]]
            gaps = np.linalg.norm(pose[:, None] - self._voters, axis=2).min(axis=1, initial=np.inf)
            is_plain = self._is_thorough or sightings["seen"][missed[n]].mean() >= 1 / 2
            is_bare = np.mean(gaps < ONE_PLACE) < 1 / 4 and not _is_beyond_doubt(
                sightings[missed[n]]
            )
            verdicts[n] = _WEIGHT * _UNSEEN * (is_plain and is_bare)
            sightings["scanned"][missed[n]] = pose[0]
        return verdicts

    def _new_area(self) -> float:
        return self._background.glance(self._view.image, self._view.measured())

    def _people(self) -> np.ndarray:
        """At the mounting's roll. Anybody who lies gets a second look, head up."""
        upright = self._view.mounting.roll
        people, self._voters = self._scan(upright)
        rolls = [roll_towards(long_axis(pose), step=45) for pose in people["positions"]]
        lying = [roll for roll in rolls if roll is not None and 45 < (roll - upright) % 360 < 315]
        if not lying:
            return people
        again, voters = self._scan(lying[0])
        again = again[[roll_towards(long_axis(p), 45) == lying[0] for p in again["positions"]]]
        self._voters = np.concatenate([self._voters, voters])
        for person, twin in zip(again, best_assignment(_likeness(again, people)), strict=True):
            if twin >= 0 and person["log_odds"] > people[twin]["log_odds"] - 1:
                people[twin] = person
        return people

    def _scan(self, roll: int) -> tuple[np.ndarray, np.ndarray]:
        """The likely people, surest first, and the places of the voters, in the camera's axes."""
        frame, model, back = self._view.frame, self._detector.dense, levelling_for(roll)
        resampler = resampler_for(frame.camera, roll)
        votes = model.votes(
            resampler(frame.millimetres), (resampler.working.cx, resampler.working.cy)
        )
        groups = grouped(*votes)
        log_odds = groups["features"] @ model.calibration
        order = np.argsort(-log_odds)[: np.count_nonzero(log_odds > _LEAST)]
        poses = groups["positions"][order] @ back
        seen = np.reshape(
            [seen_joints(self._view.image, pose) for pose in poses], (-1, JOINT_COUNT)
        )
        people = measurements_from(poses, groups["confidence"][order], seen, log_odds[order])
        return people, votes.anchors[votes.logits > 0] @ back

    def _mend(self, sighting: np.void, own: np.ndarray, known: np.ndarray) -> None:
        best = self._best(own, known)
        if beats(sighting, best):
            return
        jumps = np.linalg.norm(best["positions"] - sighting["positions"], axis=1) > _JUMP
        for field in ("positions", "confidence", "seen", "good_joints"):
            sighting[field] = best[field]
        sighting["pull"][jumps], sighting["has_jumped"][jumps] = 0, 1

    def _best(self, own: np.ndarray, known: np.ndarray) -> np.void:
        """One skeleton from its `own`, the follower's polishing of it, and any `known`."""
        rivals = [known] if len(known) and known[0]["log_odds"] > 0 else []
        has_past = bool(rivals) and 0 < self._view.gap <= MAX_HIDDEN
        if has_past and faces_away(own[0]["positions"], known[0]["positions"]):
            return known[0]  # one frame must not turn round what many have borne out
        if self._detector.model.follower is not None:
            polished, before = own.copy(), -math.inf
            for _ in range(1 if has_past else _PASSES):
                self._detector.follow(self._view.image, polished, is_thorough=True)
                if polished[0]["good_joints"] < before + _MIN_GAIN:
                    break
                before = polished[0]["good_joints"]
            has_turned = has_past and faces_away(polished[0]["positions"], known[0]["positions"])
            if polished[0]["log_odds"] > 0 and _likeness(own, polished)[0, 0] and not has_turned:
                rivals.append(polished)
        if not rivals:
            return own[0]
        best = _fused(np.concatenate(rivals, dtype=MEASUREMENT))[0]
        if not faces_away(own[0]["positions"], best["positions"]):
            pulls = own[0]["positions"] - best["positions"]
            slack = 1 - _TETHER / np.maximum(np.linalg.norm(pulls, axis=1), _TETHER)
            shares = slack * (own[0]["confidence"] > _SURE_JOINT)
            is_guess = (best["seen"] == 0) & (best["confidence"] < _SURE_JOINT)
            best["positions"] += pulls * np.maximum(shares, _GUESS * is_guess)[:, None]
        best["good_joints"] = best["confidence"].sum()
        return best


def _is_beyond_doubt(sighting: np.void) -> bool:
    """The other networks are seldom sure of every limb of a lookalike, and this one does overlook
    people, such as a small child."""
    return bool(sighting["good_joints"] > UNSURE_GOOD_JOINTS)


@kernel
def _doubts(sightings: np.ndarray, place: int, is_stale: bool) -> bool:
    """Whether any sighting calls for a scan. If that `is_stale`, its word for people lapses."""
    is_doubted = False
    for sighting in sightings:
        if not sighting["is_live"]:
            continue
        verdicts, others = sighting["verdicts"], 0.0
        if is_stale:
            verdicts[place] = min(verdicts[place], 0.0)
        if sighting["log_odds"] == -np.inf:
            continue
        for source in range(place):
            others += verdicts[source]
        moved = 0.0
        for axis in range(3):
            moved += (sighting["positions"][0, axis] - sighting["scanned"][axis]) ** 2
        if np.isnan(moved):  # no scan has seen it yet
            is_doubted |= others > 0
        elif verdicts[place] < 0 and moved > ONE_PLACE**2:  # furniture stays where it was refuted
            verdicts[place], sighting["scanned"][0] = 0.0, np.nan
        elif verdicts[place] >= 0:
            is_doubted |= sighting["was_shown"] and others + verdicts[place] < 0
    return is_doubted


@kernel
def _likeness(people: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`(people, others)`: positive where two lie on one body, and higher if more alike."""
    likeness = np.zeros((len(people), len(others)))
    for n in range(len(people)):
        pose, confidence = people[n]["positions"], people[n]["confidence"]
        for m in range(len(others)):
            other, total, nearest, own = others[m]["positions"], 1e-9, 0.0, 0.0
            for joint in range(JOINT_COUNT):
                least = np.inf
                for any_joint in range(JOINT_COUNT):
                    least = min(least, joint_gap(pose, joint, other, any_joint))
                straight = joint_gap(pose, joint, other, joint)
                own += confidence[joint] * min(
                    straight, joint_gap(pose, joint, other, MIRROR[joint])
                )
                nearest, total = nearest + confidence[joint] * least, total + confidence[joint]
            if nearest < ONE_PLACE * total:
                likeness[n, m] = total / (0.05 + own / total)
    return likeness


@kernel
def _fused(rivals: np.ndarray) -> np.ndarray:
    """One measurement from several of one person, as if each were a camera's."""
    sightings, cameras = np.zeros((len(rivals), 1), SIGHTING), np.zeros(len(rivals), fusion.CAMERA)
    tracks, members = np.zeros(1, TRACK), np.empty(len(rivals), np.int64)
    for n in range(len(rivals)):
        copy_pose(rivals[n], sightings[n, 0])
        cameras[n]["is_trusted"] = True
        for axis in range(4):
            cameras[n]["pose"][axis, axis] = 1
    fusion.gather(sightings, 0, cameras, members)
    fusion.fuse(tracks[0], sightings, 0, cameras, members, 0.0, True)
    fused, track = rivals[:1].copy(), tracks[0]
    for joint in range(JOINT_COUNT):
        fused[0]["confidence"][joint] = track["confidence"][joint]
        fused[0]["seen"][joint] = track["seen"][joint]
        for axis in range(3):
            fused[0]["positions"][joint, axis] = track["positions"][joint, axis]
    return fused
