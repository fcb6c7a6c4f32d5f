"""One person's last seconds: a joint and its predictions, an angle, and each method's error."""

from typing import Any

import numpy as np

from bonecast.forecast.predictor import METHODS
from bonecast.geometry import rigid
from bonecast.kinematics.angles import angles_of, region_confidence, region_of
from bonecast.scene.floor import Floor
from bonecast.scene.motion import SAME_TIME, checked_horizon
from bonecast.scene.skeleton import JOINTS, REST_POSE
from bonecast.system.errors import BonecastError
from bonecast.viewer.entries import to_world
from bonecast.viewer.frames import Display, plain
from bonecast.viewer.predictions import Predictions

SPAN = 4.0
"""The seconds that are plotted."""
ANGLES = sorted(angles_of(REST_POSE, "world"))

_MOST_FRAMES = 480
_LONGEST_GAP = 0.5  # seconds across which a joint is interpolated, to judge a prediction
_AWAY = (1, 1, -1)  # from the world's axes to across, up and away


def plots(
    predictions: Predictions,
    position: int,
    ground: Floor,
    display: Display,
    *,
    is_offline: bool = False,
) -> dict[str, Any] | None:
    """Up to the frame at `position`. None if the person is in fewer than two of those frames.

    Times are those of the entries. `predicted[n]` is for `times[n] + ahead`. `errors` are in
    metres, over the predictions made from `judged[0]` to `judged[1]` for a joint that was then
    seen. An angle counts as seen where its whole limb is. Tracks that were smoothed offline have
    seen the future, and get no errors.
    """
    if display.joint not in JOINTS or display.angle not in ANGLES:
        raise BonecastError("no such joint or angle can be plotted; choose one from the lists")
    store, ahead = predictions.store, checked_horizon(display.ahead)
    joint, now, person = JOINTS.index(display.joint), store.entry(position), display.person
    if person is None:
        if not now.scene.bodies:
            return None
        person = min(body.id for body in now.scene.bodies)
    first = max(store.locate(now.seconds - SPAN), position - _MOST_FRAMES)
    recent = map(store.entry, range(first, position + 1))
    found = [(entry, body) for entry in recent if (body := entry.body(person))]
    if len(found) < 2:
        return None
    times = np.array([entry.seconds for entry, _ in found])
    places = to_world(now.scene, ground, (entry.scene for entry, _ in found))
    poses = rigid.apply(places, np.array([body.positions for _, body in found]))
    seen = np.array([body.seen for _, body in found])
    predicted = {}
    for name in METHODS:
        method = display.method_named(name)
        motions = (predictions.motion(entry.position, person, method) for entry, _ in found)
        later = np.array([motion.predict(ahead)[[joint]] for motion in motions])
        predicted[name] = rigid.apply(places, later)[:, 0]
    truth = _later(times, np.where(seen[:, [joint]], poses[:, joint], np.nan), ahead)
    misses = np.linalg.norm(np.array([*predicted.values()]) - truth, axis=-1)
    is_judged = np.isfinite(misses).all(axis=0)
    facts = {
        "person": person,
        "colour": found[-1][0].colours[person],
        "now": now.seconds,
        "isOffline": is_offline,
        "times": plain(times),
        "places": plain((poses[:, joint] * _AWAY).T),
        "isSeen": seen[:, joint].tolist(),
        "predicted": plain((predicted[display.method] * _AWAY).T),
        "angle": plain(angles_of(poses, "world")[display.angle], 2),
        "isAngleSeen": region_confidence(seen)[region_of(display.angle)].tolist(),
    }
    if is_judged.any() and not is_offline:
        facts["judged"] = plain(times[is_judged][[0, -1]])
        facts["errors"] = dict(zip(METHODS, plain(misses[:, is_judged].mean(axis=1)), strict=True))
    return facts


def _later(times: np.ndarray, places: np.ndarray, ahead: float) -> np.ndarray:
    """`(n, 3)`: where a joint was `ahead` seconds after each time, or NaN if that is unknown."""
    due = times + ahead
    after = np.searchsorted(times, due - SAME_TIME).clip(1, len(times) - 1)
    is_known = (due <= times[-1] + SAME_TIME) & (times[after] - times[after - 1] <= _LONGEST_GAP)
    later = np.column_stack([np.interp(due, times, row) for row in places.T])
    return np.where(is_known[:, None], later, np.nan)
