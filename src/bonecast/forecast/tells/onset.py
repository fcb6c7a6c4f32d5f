"""Learn whether any event is coming, by logistic regression, and test the calls that follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bonecast.forecast.tells import SURE
from bonecast.forecast.tells.events import Stream
from bonecast.forecast.tells.familiarity import MOST_EXAMPLES, Familiarity, mirrored_paths
from bonecast.forecast.tells.model import Caller, TellModel, logistic, mirrored, softmax
from bonecast.forecast.tells.strides import stride_paths

IN_TIME = 1.0
"""A call is for an event if it comes at most so many seconds before it."""
_EARLIER, _UNCLEAR = 0.1, 0.3
"""An event is coming from so many seconds before its lead. For so many before that, neither it nor
"nothing" is taught."""
_RIDGE = 0.08
"""For each frame in which an event is coming. Higher is less sure, and fits people less closely."""
_SCORE_RIDGE = 0.1  # the share of that for the best score, which stands for many cues
_MOST_FRAMES, _FEWEST_FRAMES = 20_000, 10  # to learn from: in all, and of either kind
_NEWTON_STEPS = 8
_LONGEST_STEP = 0.5  # seconds between frames, beyond which the stream was not watched


@dataclass(frozen=True)
class Calls:
    """How a tell does on the whole tracks of unseen people.

    Attributes:
        hits, wrong: The shares of events that were called in time: right, or as another outcome.
        false_per_minute: All other calls.
        lead: The median seconds from a hit to its event, if there is any.
    """

    hits: float
    wrong: float
    false_per_minute: float
    lead: float | None


def with_onset(
    model: TellModel, streams: Sequence[Stream], used: np.ndarray, lead: float, mirror: bool
) -> TellModel:
    """The model with an `onset`, if the frames near the events that are `used` can teach one."""
    stride, horizon = sum(len(s.times) for s in streams) // _MOST_FRAMES + 2, lead + _EARLIER
    examples, answers = [], []
    for stream in streams:
        is_clear = (stream.until <= horizon) | (stream.until > horizon + _UNCLEAR)
        frames = np.flatnonzero(is_clear & used[stream.nearest])[::stride]
        for cues in [stream.cues[frames], mirrored(stream.cues[frames])][: 1 + mirror]:
            examples.append(model.onset_features(cues).astype(np.float32))
            answers.append(stream.until[frames] <= horizon)
    x, y = np.vstack(examples), np.concatenate(answers)
    if min(y.sum(), (~y).sum()) < _FEWEST_FRAMES:
        return model
    penalty, weights = _RIDGE * y.sum() * (x.std(axis=0) + 0.01) ** 2, np.zeros(x.shape[1])
    penalty[-2:] *= _SCORE_RIDGE, 1e-3
    for _ in range(_NEWTON_STEPS):
        chances = logistic(x @ weights.astype(np.float32))
        scaled = x * np.sqrt(chances * (1 - chances))[:, None]
        gradient = x.T @ (chances - y) + penalty * weights
        weights -= np.linalg.solve(scaled.T @ scaled + np.diag(penalty), gradient)
    return replace(model, onset=weights)


def familiarity_of(
    streams: Sequence[Stream],
    folds: np.ndarray,
    truth: np.ndarray,
    lead: float,
    twins: list[int] | None,
) -> Familiarity | None:
    """From the frames in which events are coming. Those whose fold is negative are left out."""
    near = [(s, (s.until <= max(lead, _EARLIER)) & (folds[s.upcoming] >= 0)) for s in streams]
    events = np.concatenate([stream.upcoming[frames] for stream, frames in near])
    kept = slice(None, None, len(events) * (2 if twins else 1) // MOST_EXAMPLES + 1)
    paths, events = np.concatenate([s.paths[frames] for s, frames in near])[kept], events[kept]
    outcomes, groups = truth[events], folds[events] if len(set(folds[events])) > 1 else events
    if len(set(groups)) < 2:
        return None
    if twins:
        paths, groups = np.concatenate([paths, mirrored_paths(paths)]), np.tile(groups, 2)
        outcomes = np.concatenate([outcomes, np.take(twins, outcomes)])
    return Familiarity.fit(paths, outcomes, groups, stride_paths())


def judge_calls(
    models: Sequence[TellModel], streams: Sequence[Stream], folds: np.ndarray, truth: np.ndarray
) -> dict[float, Calls]:
    """For a few values of `sure`. Each frame is read by the model that has not seen its fold."""
    readings = []
    for stream in streams:
        chances = np.zeros((len(stream.times), len(models[0].outcomes)))
        for fold, model in enumerate(models):
            frames = folds[stream.nearest] == fold
            cues = stream.cues[frames]
            coming = model.chance_coming(cues, stream.paths[frames])
            chances[frames] = softmax(model.scores(cues)) * coming[:, None]
        readings.append(chances)
    return {sure: _calls(streams, readings, truth, sure) for sure in (0.5, SURE, 0.9)}


def minutes_of(streams: Sequence[Stream]) -> float:
    steps = np.concatenate([np.diff(stream.times) for stream in streams])
    return float(steps[steps <= _LONGEST_STEP].sum() / 60)


def _calls(
    streams: Sequence[Stream], readings: list[np.ndarray], truth: np.ndarray, sure: float
) -> Calls:
    leads, called, false = [], set(), 0
    for stream, chances in zip(streams, readings, strict=True):
        caller = Caller(sure)
        for n, chance in enumerate(chances.max(axis=1).tolist()):
            if not caller.update(stream.times[n], chance):
                continue
            if stream.until[n] > IN_TIME or (event := stream.upcoming[n]) in called:
                false += 1
                continue
            called.add(event)
            if chances[n].argmax() == truth[event]:
                leads.append(stream.until[n])
    return Calls(
        hits=round(len(leads) / len(truth), 3),
        wrong=round((len(called) - len(leads)) / len(truth), 3),
        false_per_minute=round(false / (minutes_of(streams) or 1), 2),
        lead=round(float(np.median(leads)), 3) if leads else None,
    )
