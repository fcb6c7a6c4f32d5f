"""Made-up movements of the kinds that people make all day, which no gesture should take for itself.

They tell how strict a gesture must be: one that resembles many of them has to be matched closely,
and one that is like none can be let off lightly.
"""

from functools import cache

import numpy as np

from bonecast.events.taught.matching import LIMBS, RATE, Limbs
from bonecast.geometry.rotations import unit
from bonecast.scene.skeleton import REST_POSE

_EACH = 50  # of each kind
_MIRROR = np.array([-1, 1, 1])
_AT_REST = np.array([(0.1, -0.97, 0.1), (-0.1, -0.97, 0.1), (0, -0.99, 0), (0, -0.99, 0)])
_BENDS = np.array([(0.3, -1, -0.4), (-0.3, -1, -0.4), (0, 0.3, 1), (0, 0.3, 1)])
"""Where each limb ends, and where its elbow or knee points: left, up and forward, in limbs."""


@cache
def decoys() -> list[np.ndarray]:
    """The cues of each, which are the same every time."""
    rng = np.random.default_rng(0)
    kinds = ("left arm", "right arm", "both arms", "steps", "crouch", "anything")
    return [Limbs().cues(_acted(_stops(kind, rng), rng)) for kind in kinds for _ in range(_EACH)]


def _stops(kind: str, rng: np.random.Generator) -> np.ndarray:
    """`(stops, 4, 3)`: where the limbs end at each turn of a movement, from rest to rest."""
    count = int(rng.integers(3, 7) if kind == "steps" else rng.integers(1, 5))
    ends = np.tile(_AT_REST, (count, 1, 1))
    reach = rng.normal((0.05, 0.15, 0.65), (0.33, 0.3, 0.15), (count, 3))
    if kind in ("left arm", "both arms"):
        ends[:, 0] = reach
    if kind in ("right arm", "both arms"):
        ends[:, 1] = reach * _MIRROR
    if kind == "steps":
        swings = np.outer((-1) ** np.arange(count) * rng.choice([-1, 1]), [-1, 1, 1, -1])
        ends[..., 2] += swings * rng.uniform(0.1, 0.45)
        ends[:, :2] += rng.uniform(0, 1) ** 3 * np.array([0, 0.6, 0.3])
    if kind == "crouch":
        ends[:, 2:] += rng.uniform(0, (0, 0.6, 0.7), (count, 1, 3))
        ends[:, :2] += rng.normal((0, 0.3, 0.4), 0.25, (count, 2, 3))
    if kind == "anything":
        ends[:, :2] = rng.normal((0, -0.3, 0.35), 0.45, (count, 2, 3))
        ends[:, 2:] += rng.normal(0, 0.2, (count, 2, 3))
    return np.concatenate([_AT_REST[None], ends, _AT_REST[None]])


def _acted(stops: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`(ticks, 20, 3)`: poses that ease from each stop to the next."""
    times = np.cumsum(rng.uniform(0.25, 0.55, len(stops)))
    place = np.interp(np.arange(0, times[-1] + 0.2, 1 / RATE), times, np.arange(len(stops)))
    stop = place.astype(int).clip(max=len(stops) - 2)
    share = (1 - np.cos(np.pi * (place - stop)))[:, None, None] / 2
    ends = stops[stop] + share * (stops[stop + 1] - stops[stop])
    along, reach = unit(ends), np.linalg.norm(ends, axis=2, keepdims=True).clip(max=0.99)
    aside = unit(_BENDS - along * (along * _BENDS).sum(axis=2, keepdims=True))
    poses = np.tile(REST_POSE, (len(ends), 1, 1))
    roots = poses[:, LIMBS[:, 0]]
    poses[:, LIMBS[:, 1]] = roots + (reach * along + np.sqrt(1 - reach**2) * aside) / 2
    poses[:, LIMBS[:, 2]] = roots + reach * along
    return poses
