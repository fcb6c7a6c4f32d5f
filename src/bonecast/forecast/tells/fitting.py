"""Fit a tell model by ridge regression, and cross-validate it by subject."""

import re
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from bonecast.forecast.tells.events import LEADS, MAX_OUTCOMES, Events
from bonecast.forecast.tells.model import CUES, POSE_CUES, TellModel, mirrored, softmax
from bonecast.forecast.tells.onset import Calls, familiarity_of, judge_calls, minutes_of, with_onset
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS
from bonecast.system.errors import BonecastError

CONTROL_LEAD = 1.0
MAX_LEAD = 0.8
_RIDGE = 0.3
_MAX_FOLDS = 10
_INVERSE_TEMPERATURES = np.geomspace(0.1, 12, 60)
_OTHER_SIDE = {"left": "right", "right": "left"}


@dataclass(frozen=True)
class CrossValidation:
    """Shares of events called right for unseen people. None where there is nothing to judge.

    Attributes:
        by_lead: For each lead in seconds. All else is at `lead`.
        chance: Always calling the commonest outcome.
        pose_control: Calling it from the pose alone, `CONTROL_LEAD` seconds before.
        order_control: Calling it from what came before the event alone.
        order_blind: The tell again, where the order says nothing: the outcomes that follow the
            same thing weigh the same, and those that always follow it are left out.
        joints: Calling it from one joint alone, best first.
        calls: For some values of `sure`, on `minutes` of whole tracks. Empty if those hold too
            little time between events.
    """

    events: dict[str, int]
    mirrored: bool
    lead: float
    accuracy: float
    chance: float
    pose_control: float | None
    order_control: float
    order_blind: float | None
    by_lead: dict[float, float]
    by_subject: dict[str, float | None]
    joints: dict[str, float]
    calls: dict[float, Calls]
    minutes: float


def fit_tell(
    events: Events, *, lead: float = 0.4, mirror: bool = True
) -> tuple[TellModel, CrossValidation]:
    """A model fitted to every event, and how such a model does with each subject left out.

    Args:
        lead: The seconds before the event at which the call matters most.
        mirror: If the outcomes differ by "left" and "right", learn from mirror images too.
    """
    if not 0 <= lead <= MAX_LEAD:
        raise BonecastError(f"`lead` is {lead:g}; give seconds from 0 to {MAX_LEAD:g}")
    names, truth = np.unique(events.outcomes, return_inverse=True)
    outcomes, folds = tuple(names.tolist()), _folds(events)
    twins = _twins(outcomes) if mirror else None
    at, control_at = (int(np.abs(LEADS - seconds).argmin()) for seconds in (lead, CONTROL_LEAD))
    if not events.known[:, at].any():
        raise BonecastError(f"nobody is tracked {lead:g} s before an event; give a shorter `lead`")

    # Long before an event, any hint would come from the stance or from the action before, so
    # the model is trained to give even odds there.
    telling = (np.minimum(LEADS[at], 0.1) - 1e-6 < LEADS) & (LEADS[at] + 0.2 - 1e-6 > LEADS)
    targets = np.eye(len(outcomes))[truth] - 1 / len(outcomes)
    target_scales = np.where(telling, 1.0, np.where(LEADS > CONTROL_LEAD - 1e-6, 0.0, np.nan))
    moments = _Moments.by_fold(events, folds, targets, target_scales, twins)
    everything = np.ones((JOINT_COUNT, CUES), bool)

    def held_out(parts: list[_Moments], used: np.ndarray, leads: int | slice) -> np.ndarray:
        scores = np.empty((*events.cues[:, leads].shape[:-2], len(outcomes)))
        for fold in range(len(parts)):
            model = _Moments.total(parts[:fold] + parts[fold + 1 :]).solve(outcomes, used)
            scores[folds == fold] = model.scores(events.cues[folds == fold, leads])
        return scores

    def share(right: np.ndarray, weights: np.ndarray) -> float | None:
        return round(float(right @ weights / weights.sum()), 3) if weights.any() else None

    scores = held_out(moments, everything, slice(None))
    right, known = scores.argmax(axis=2) == truth[:, None], events.known.astype(float)
    joints = {}
    for joint, name in enumerate(JOINTS):
        alone = everything & (np.arange(JOINT_COUNT) == joint)[:, None]
        joints[name] = (
            share(held_out(moments, alone, at).argmax(axis=1) == truth, known[:, at]) or 0.0
        )

    # The control is the better of a plain fit and a mirrored one, so that it is no straw man.
    early = np.where(np.abs(LEADS - CONTROL_LEAD) < 0.11, 1.0, np.nan)
    controls = []
    for sides in [None] if twins is None else [None, twins]:
        parts = _Moments.by_fold(events, folds, targets, early, sides)
        called = held_out(parts, everything & (np.arange(CUES) < POSE_CUES), control_at).argmax(
            axis=1
        )
        controls.append(share(called == truth, known[:, control_at]))

    judged = events.known & telling
    inverse_temperature = _inverse_temperature(
        scores[judged], np.broadcast_to(truth[:, None], judged.shape)[judged]
    )

    def without(fold: int) -> TellModel:
        parts = [part for other, part in enumerate(moments) if other != fold]
        model = _Moments.total(parts).solve(outcomes, everything)
        kept = np.where(folds == fold, -1, folds)
        familiarity = familiarity_of(events.streams, kept, truth, LEADS[at], twins)
        model = replace(model, weights=model.weights * inverse_temperature, familiarity=familiarity)
        return with_onset(model, events.streams, folds != fold, LEADS[at], twins is not None)

    model, unseen = without(-1), [without(fold) for fold in range(len(moments))]
    report = CrossValidation(
        events=dict(zip(outcomes, np.bincount(truth).tolist(), strict=True)),
        mirrored=twins is not None,
        lead=float(LEADS[at]),
        accuracy=share(right[:, at], known[:, at]) or 0.0,
        chance=round(float(np.bincount(truth).max() / len(truth)), 3),
        pose_control=max((c for c in controls if c is not None), default=None),
        order_control=_order_control(events.after, truth, folds),
        order_blind=share(right[:, at], _order_blind(events.after, truth, events.known[:, at])),
        by_lead={
            float(seconds): accuracy
            for n, seconds in enumerate(LEADS)
            if (accuracy := share(right[:, n], known[:, n])) is not None
        },
        by_subject={
            subject: share(right[:, at], known[:, at] * (events.subjects == subject))
            for subject in np.unique(events.subjects).tolist()
        },
        joints=dict(sorted(joints.items(), key=lambda item: -item[1])),
        calls={} if model.onset is None else judge_calls(unseen, events.streams, folds, truth),
        minutes=round(minutes_of(events.streams), 2),
    )
    return model, report


@dataclass(frozen=True)
class _Moments:
    """Ridge regression's sufficient statistics. Missing cues are left out of each sum."""

    counts: np.ndarray  # for each pair of cues, the examples that have both
    sums: np.ndarray  # [i, j]: the sum of cue i over the examples that have cue j
    products: np.ndarray
    with_targets: np.ndarray
    targets: np.ndarray  # for each cue, their sum over the examples that have it
    size: int

    @classmethod
    def by_fold(
        cls,
        events: Events,
        folds: np.ndarray,
        targets: np.ndarray,
        target_scales: np.ndarray,
        twins: list[int] | None,
    ) -> list["_Moments"]:
        """`target_scales` scale the targets at each lead, and are NaN for leads to leave out."""
        parts = []
        for fold in range(folds.max() + 1):
            event, lead = np.nonzero(
                events.known & ~np.isnan(target_scales) & (folds == fold)[:, None]
            )
            cues, wanted = events.cues[event, lead], targets[event] * target_scales[lead, None]
            if twins is not None:
                cues, wanted = (
                    np.vstack([cues, mirrored(cues)]),
                    np.vstack([wanted, wanted[:, twins]]),
                )
            cues = cues.reshape(len(cues), JOINT_COUNT * CUES).astype(float)
            has, cues = (~np.isnan(cues)).astype(float), np.nan_to_num(cues)
            sums = has.T @ has, cues.T @ has, cues.T @ cues, cues.T @ wanted, has.T @ wanted
            parts.append(cls(*sums, len(cues)))
        return parts

    @classmethod
    def total(cls, parts: list["_Moments"]) -> "_Moments":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(reduce(add, column) for column in columns))

    def solve(self, outcomes: tuple[str, ...], used: np.ndarray) -> TellModel:
        """Ridge regression on the standardised cues that the mask `used` picks."""
        means = self.sums.diagonal() / self.counts.diagonal().clip(1)
        picked = np.flatnonzero(used)
        pairs, centre, size = np.ix_(picked, picked), means[picked], max(self.size, 1)
        shifted = self.sums[pairs] * centre
        spread = (
            self.products[pairs]
            - shifted
            - shifted.T
            + self.counts[pairs] * np.outer(centre, centre)
        )
        spread /= size
        penalty = _RIDGE * (np.sqrt(spread.diagonal().clip(0)) + 0.01) ** 2
        pull = (self.with_targets[picked] - centre[:, None] * self.targets[picked]) / size
        weights = np.zeros((len(means), len(outcomes)))
        weights[picked] = np.linalg.solve(spread + np.diag(penalty), pull)
        return TellModel(outcomes, means.reshape(used.shape), weights.reshape(*used.shape, -1))


def _folds(events: Events) -> np.ndarray:
    """Each event's fold, which is its subject's. Refuses what cannot be tested on unseen people."""
    subjects, numbers = np.unique(events.subjects, return_inverse=True)
    outcomes = np.unique(events.outcomes).tolist()
    if not 2 <= len(outcomes) <= MAX_OUTCOMES:
        raise BonecastError(
            f"the labels have {len(outcomes)} different outcomes; give 2 to {MAX_OUTCOMES}"
        )
    if len(subjects) < 2:
        raise BonecastError(
            "the labels have one subject, so nobody is left to test on; add another, "
            "or give each recording day of the one player as a subject"
        )
    for outcome in outcomes:
        if len(set(numbers[events.outcomes == outcome])) < 2:
            raise BonecastError(
                f"only one subject has the outcome {outcome!r}, so it cannot be tested; "
                "check its spelling, or label it for another subject"
            )
    return numbers % _MAX_FOLDS


def _twins(outcomes: tuple[str, ...]) -> list[int] | None:
    """For each outcome, that of its mirror image; None unless the names pair up."""
    word = r"(?<![a-z])(left|right)(?![a-z])"
    swapped = [re.sub(word, lambda side: _OTHER_SIDE[side[0]], name) for name in outcomes]
    if swapped == list(outcomes) or set(swapped) != set(outcomes):
        return None
    return [outcomes.index(name) for name in swapped]


def _order_control(after: np.ndarray, truth: np.ndarray, folds: np.ndarray) -> float:
    right = 0
    for fold, before, outcome in zip(folds, after, truth, strict=True):
        alike = truth[(folds != fold) & (after == before)]
        right += np.bincount(alike if len(alike) else truth[folds != fold]).argmax() == outcome
    return round(float(right / len(truth)), 3)


def _order_blind(after: np.ndarray, truth: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Weights for the events, under which what came before says nothing about the outcome."""
    weights = np.zeros(len(truth))
    for before in np.unique(after):
        group = known & (after == before)
        counts = np.bincount(truth[group])
        if np.count_nonzero(counts) > 1:
            weights[group] = counts[counts > 0].min() / counts[truth[group]]
    return weights


def _inverse_temperature(scores: np.ndarray, truth: np.ndarray) -> float:
    """Temperature scaling: the factor on held-out scores that makes the outcomes likeliest."""
    fits = [
        np.log(softmax(s * scores)[np.arange(len(truth)), truth] + 1e-4).sum()
        for s in _INVERSE_TEMPERATURES
    ]
    return float(_INVERSE_TEMPERATURES[np.argmax(fits)])
