"""Take examples from a camera, find the movement or pose in each, and make a template of it."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bonecast.events.taught.decoys import decoys
from bonecast.events.taught.matching import (
    HANGING,
    LONGEST_STEP,
    MOST_KEYS,
    RATE,
    SHAPE,
    Limbs,
    Template,
    Templates,
    mirrored,
    speeds,
    without_guesses,
)
from bonecast.scene.scene import Scene
from bonecast.scene.track import Track

COUNTDOWN = 3  # seconds
LONGEST = (MOST_KEYS - 1) * LONGEST_STEP
"""Ticks of a movement that a template can hold."""
LONGEST_GAP = 0.5
"""Seconds without a pose, after which a person's movement starts afresh."""

_LEAST_MOVE, _LEAST_POSE = 0.25, 0.55
"""How far a limb must go, and how far a held one must be from hanging, in its own lengths. Lower
takes smaller gestures, and more fidgeting for one."""
_ACTIVE, _STILL = 0.2, 0.3  # moving is over this share of the top speed, and so many limbs a second
_PAUSE, _HOLD = 0.6 * RATE, 1.5 * RATE  # ticks: the first ends a movement, the second is a pose
_SET_OFF, _BACK, _ARRIVED = 0.3, 0.65, 0.85
"""A movement lasts from the first share of its furthest reach until it is back within the second.
So it fires before the limbs are down again, and however they come down. One that does not come
back, such as standing up, lasts for the third share of its way."""
_ALTERNATES, _BEATS = 0.2, 3
"""A movement goes from side to side, as jogging does, if one beat differs from the mirror image of
the next by less than the first, where 0.5 is chance, and it has so many beats or more."""
_IDLE = np.array([[0.2, 0.2], [0.2, 0.2], [0, 0.1], [0, 0.1]])
"""The least weights of each limb's shape and velocity. An idle arm tells one-handed gestures from
two-handed ones. Legs may sit or stand."""
_DECOY_SHARE, _MARGIN = 0.03, 0.675
"""A match may cost `_MARGIN` times as much as that share of the decoys do. Higher recognises more
people's gestures, and fires on more that they did not mean."""
_COMMONEST = 1.8  # the least that decoys are taken to cost; any nearer are the gesture itself
_WIDTH = 0.35  # the power of the number of limbs, by which gestures of many vary more
_LEGS = 0.3  # the share by which gestures of the legs vary more again
_OF_STILLNESS = 0.9  # the most that a match may cost, as a share of what not moving does
_POSE_KEYS, _POSE_STEP, _POSE_ERROR, _POSE_VELOCITY = 14, 3, 0.36, 0.15


@dataclass(frozen=True, eq=False)
class Example:
    """What was found in a track, between `start` and `end` on its clock."""

    templates: tuple[Template, ...]  # as it was shown, and then other ways to do it
    is_held: bool
    start: float
    end: float
    size: float  # how much of a gesture it is, to choose among people and movements


def on_countdown(
    scenes: Iterable[Scene], takes: int, seconds: float, say: Callable[[str], None]
) -> Iterator[dict[int, Track]]:
    """Each take's tracks. The scenes' own clock times it, and no frame is left waiting."""
    scenes = iter(scenes)
    for take in range(1, takes + 1):
        say(f"Take {take} of {takes}: get ready")
        go, said, kept = math.nan, None, []
        for scene in scenes:
            go = scene.time + COUNTDOWN if math.isnan(go) else go
            if scene.time > go + seconds:
                break
            if (left := max(math.ceil(go - scene.time - 1e-6), 0)) != said:
                say(str(left or "Go!"))
                said = left
            if scene.time > go - 0.3:  # some start early
                kept.append(scene.without_frame())
        else:
            return say("The camera stopped before the take ended")
        yield Track.from_scenes(kept)
    return None


def find_example(track: Track, held: bool | None) -> Example | None:
    """The track's clearest gesture, if it has any. `held` None takes either kind."""
    breaks = np.flatnonzero(np.diff(track.times) > LONGEST_GAP) + 1
    positions, found = without_guesses(track.positions, track.confidence), []
    for rows in np.split(np.arange(len(track)), breaks):
        if len(rows) and track.times[rows[-1]] - track.times[rows[0]] >= 0.2:
            found.append(_in_stretch(track.times[rows], positions[rows], held))
    return max(filter(None, found), key=lambda example: example.size, default=None)


def _in_stretch(times: np.ndarray, positions: np.ndarray, held: bool | None) -> Example | None:
    ticks = times[0] + np.arange(round((times[-1] - times[0]) * RATE) + 1) / RATE
    columns = positions.reshape(len(times), -1).T
    poses = np.column_stack([np.interp(ticks, times, c) for c in columns]).reshape(-1, 20, 3)
    cues = Limbs().cues(poses)
    speed = np.convolve(speeds(cues).max(axis=1), np.ones(5) / 5, "same")
    is_moving = speed > max(_ACTIVE * speed.max(), _STILL)
    burst, size = _largest_burst(cues, is_moving, poses[:, 0])
    if held is not False and (hold := _hold(cues, is_moving, burst, is_asked=bool(held))):
        template = _pose_template(cues[hold])
        size = max(size, float(np.linalg.norm(template.keys[0, :, :SHAPE] - HANGING)))
        return Example((template,), True, ticks[hold][0], ticks[hold][-1], size)
    if held or burst is None:
        return None
    rest = cues[max(burst.start - 3, 0), :, :SHAPE]
    core = _core(cues, burst, rest)
    templates = tuple(_movement_template(way, rest) for way in _ways(cues[core]))
    return Example(templates, False, ticks[core][0], ticks[core][-1], size)


def _core(cues: np.ndarray, burst: slice, rest: np.ndarray) -> slice:
    """The ticks of a movement that everybody would do alike."""
    reach, left = _distances(cues[burst], rest), _distances(cues[burst], cues[burst][-1, :, :SHAPE])
    first = burst.start + np.argmax(reach >= _SET_OFF * reach.max())
    is_under_way = reach >= _BACK * reach.max()
    if is_under_way[-1]:
        is_under_way = left >= (1 - _ARRIVED) * left.max()
    last = max(burst.stop - 1 - np.argmax(is_under_way[::-1]), first + 6)
    return slice(first, min(last, first + LONGEST) + 1)


def _ways(cues: np.ndarray) -> list[np.ndarray]:
    """The movement. If it goes from side to side, it may also start on the other or lack a beat."""
    weights = np.sqrt(_movement_weights(cues)).repeat(SHAPE, axis=1)
    own, other = ((side * weights).reshape(len(cues), -1) for side in (cues, mirrored(cues)))
    best = _ALTERNATES, 0, 0
    for beat in range(5, len(cues) // _BEATS + 1):
        width = max(beat, 8)
        later, earlier = (sliding_window_view(a, width, 0) for a in (own[beat:], other[:-beat]))
        apart, together = ((later - earlier) ** 2).mean(axis=2), (later + earlier).var(axis=2)
        shares = apart.sum(axis=1) / ((apart + together).sum(axis=1) + 0.5)
        best = min(best, (shares.min(), int(shares.argmin()) + width // 2, beat))
    _, cut, beat = best
    if not beat:
        return [cues]
    shorter = np.concatenate([cues[:cut], mirrored(cues[cut + beat :])])
    return [cues, shorter, mirrored(cues), mirrored(shorter)]


def _distances(cues: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    return np.linalg.norm(cues[..., :SHAPE] - shapes, axis=(-2, -1))


def _runs(mask: np.ndarray) -> list[slice]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return [slice(start, stop) for start, stop in edges.tolist()]


def _largest_burst(
    cues: np.ndarray, is_moving: np.ndarray, places: np.ndarray
) -> tuple[slice | None, float]:
    """The ticks of the largest movement, and its size. Walking in or off counts for little."""
    bursts: list[slice] = []
    for run in _runs(is_moving):
        if bursts:
            last = bursts[-1]
            reach = _distances(cues[last], cues[last.start, :, :SHAPE])
            if run.start - last.stop < (_HOLD if reach[-1] > _BACK * reach.max() else _PAUSE):
                run = slice(bursts.pop().start, run.stop)
        bursts.append(run)
    sizes = {}
    for n, burst in enumerate(bursts):
        extent = np.linalg.norm(np.ptp(cues[burst, :, 3:SHAPE], axis=0), axis=1)
        travel = np.nan_to_num(np.linalg.norm(places[burst][-1] - places[burst][0]))
        if extent.max() >= _LEAST_MOVE and burst.stop - burst.start > 6:
            sizes[n] = float(np.linalg.norm(extent) / (1 + (2 * travel) ** 2))
    if not sizes:
        return None, 0.0
    largest = max(sizes, key=sizes.__getitem__)
    return bursts[largest], sizes[largest]


def _hold(
    cues: np.ndarray, is_moving: np.ndarray, burst: slice | None, *, is_asked: bool
) -> slice | None:
    """The ticks of the longest held pose. Unless one is asked for, where the person waits before
    or after a movement is none."""
    holds = []
    for run in _runs(~is_moving):
        shapes = np.median(cues[run, :, :SHAPE], axis=0)
        if np.linalg.norm(shapes - HANGING, axis=1).max() < _LEAST_POSE:
            continue
        if burst is not None and not is_asked:
            reach = _distances(cues[burst.start : max(burst.stop, run.stop)], cues[0, :, :SHAPE])
            is_far = np.linalg.norm(shapes - cues[0, :, :SHAPE]) > _BACK * reach.max()
            if not is_far or run.stop - run.start < _HOLD:
                continue
        holds.append(run)
    return max(holds, key=lambda run: run.stop - run.start, default=None)


def _limb_weights(amounts: np.ndarray) -> np.ndarray:
    """`(4, 2)`, from how far each limb goes. Those on shapes add up to 1."""
    weights = np.maximum((amounts[:, None] / amounts.max()) ** 1.5, _IDLE)
    return weights / weights[:, 0].sum()


def _movement_weights(cues: np.ndarray) -> np.ndarray:
    return _limb_weights(np.sqrt(cues[..., :SHAPE].var(axis=0).sum(axis=1)))


def _pose_template(cues: np.ndarray) -> Template:
    key = np.median(cues, axis=0) * np.repeat([1, 0], SHAPE)
    away = np.linalg.norm(key[:, :SHAPE] - HANGING, axis=1)
    weights = _limb_weights(np.where(away < _LEAST_POSE, 0, away)) * (1, _POSE_VELOCITY)
    limit = min(_POSE_ERROR**2, weights[:, 0] @ away**2 / 4)
    shares = np.full(_POSE_KEYS, 1 / _POSE_KEYS)
    keys = np.tile(key, (_POSE_KEYS, 1, 1))
    return Template(keys, shares[:, None, None] * weights, limit * shares.cumsum(), _POSE_STEP)


def _movement_template(cues: np.ndarray, rest: np.ndarray) -> Template:
    count = min(math.ceil(len(cues) / 2), MOST_KEYS)
    keys = cues[np.linspace(0, len(cues) - 1, count).round().astype(int)].astype(float)
    limbs = _movement_weights(keys)
    motion = (keys[..., SHAPE:] ** 2).sum(axis=2) @ limbs[:, 1]
    shares = (motion + ((keys[..., :SHAPE] - rest) ** 2).sum(axis=2) @ limbs[:, 0]) ** 0.7
    shares /= shares.sum()  # keys count for more the less they are like the wait before
    step, motion = (len(cues) - 1) / (count - 1), np.cumsum(shares * motion)
    template = Template(keys, shares[:, None, None] * limbs, motion, step)
    packed = Templates([template])
    limit = np.quantile([packed.least(decoy)[0] for decoy in decoys()], _DECOY_SHARE)
    limit = max(limit, _COMMONEST) * (1 + _LEGS * limbs[2:, 0].sum())
    middle = np.tensordot(shares, keys[..., :SHAPE], axes=1)
    stillness = motion[-1] + shares @ ((keys[..., :SHAPE] - middle) ** 2).sum(axis=2) @ limbs[:, 0]
    limit = min(limit * _MARGIN / limbs[:, 0].max() ** _WIDTH, _OF_STILLNESS * stillness)
    on_the_way = motion[:-1] * min(limit / motion[-1], _OF_STILLNESS)
    return replace(template, allowed=np.append(on_the_way, limit))
