"""Find the floor in one depth frame."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bonecast.floor.fitting import UPRIGHT, Plane, Readings, coarse_depth, quantile
from bonecast.geometry.rotations import Z, matrix_about
from bonecast.scene.floor import Floor
from bonecast.scene.frame import DepthFrame
from bonecast.scene.skeleton import JOINTS

# Where a camera can be, in metres and degrees. Outside these, a wall would pass for the floor.
_HEIGHTS, _PITCHES, _MOST_ROLL = (0.2, 6.0), (-30.0, 62.0), 25.0
_STEEP = (
    50.0  # a camera that is known to look down further has its floor within `_MOST_ROLL` of that
)

_LEAST_FLOOR, _LEAST_WALL = 0.01, 0.05  # shares of the image
_MOST_DOUBT = np.radians(3)
_WALL_LEAN = np.radians(0.5)  # how far from upright a wall may seem, beyond its noise
_MOST_LEAN = np.radians(6)  # more, and it is a sofa's back or a screen
_LEAST_SPAN = 0.7  # metres
_TABLE_REACH, _TABLE_DROP = 2.2, 1.1  # a table top that fills the view ends nearer and lies higher
_HIPS = [JOINTS.index("left_hip"), JOINTS.index("right_hip")]
_ANKLES = [JOINTS.index("left_ankle"), JOINTS.index("right_ankle")]


def find_floor(frame: DepthFrame, skeletons: Sequence[np.ndarray] = ()) -> Floor | None:
    """The floor that one frame shows, or None. People's positions help to rule out furniture."""
    return floor_among(Readings(frame.camera, coarse_depth(frame)), skeletons)


def floor_among(readings: Readings, skeletons: Sequence[np.ndarray]) -> Floor | None:
    """The largest level plane that has nothing beneath it and is no piece of furniture."""
    least = max(_LEAST_FLOOR * readings.grid_size, 12)
    allows = partial(could_be_floor, down=readings.down)
    gentlest = -np.inf if _is_steep(readings.down) else 0.08
    rising = (readings.slopes > gentlest) & (readings.slopes < 1.2 / _HEIGHTS[0])
    floors = []
    for plane in readings.planes(rising, allows, least, tries=4):
        floor = _to_floor(plane)
        if not sees_under(readings, floor) and _suits(floor, readings.points(plane), skeletons):
            floors.append(plane)
            if _doubt(plane) < _WALL_LEAN:
                break
    if not floors:
        return None
    plane = _squared_with_walls(min(floors, key=_doubt), readings)
    return _to_floor(plane) if _doubt(plane) < _MOST_DOUBT and allows(plane.terms) else None


def sees_under(readings: Readings, floor: Floor) -> bool:
    """Whether more lies beneath a floor than noise and reflections account for."""
    gaps = readings.rays @ (-floor.normal / floor.height) - readings.nearness
    margins = 0.08 * readings.nearness / floor.height + 4 * readings.noise
    under, on = np.count_nonzero(gaps > margins), np.count_nonzero(np.abs(gaps) < margins)
    return bool(under > max(0.003 * readings.grid_size, 0.04 * on))


def could_be_floor(terms: np.ndarray, down: np.ndarray = UPRIGHT) -> np.ndarray:
    """For planes `(..., 3)`, whether a camera could stand so above them, given roughly `down`."""
    nearness = np.linalg.norm(terms, axis=-1)
    fits = (nearness * _HEIGHTS[0] <= 1) & (nearness * _HEIGHTS[1] >= 1)
    if _is_steep(down):
        return fits & (terms @ down >= nearness * np.cos(np.radians(_MOST_ROLL)))
    x, y, z = np.moveaxis(terms @ matrix_about(Z, np.degrees(np.arctan2(*down[:2]))).T, -1, 0)
    pitch, roll = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(x, y)])
    return fits & (pitch >= _PITCHES[0]) & (pitch <= _PITCHES[1]) & (np.abs(roll) <= _MOST_ROLL)


def _is_steep(down: np.ndarray) -> bool:
    return bool(down[2] > np.sin(np.radians(_STEEP)))


def _suits(floor: Floor, points: np.ndarray, skeletons: Sequence[np.ndarray]) -> bool:
    """Whether the plane that `points` lie on is no person, seat or table."""
    stood_on = False
    for pose in skeletons:
        heights = floor.to_world(pose)[:, 1]
        if heights[_HIPS].max() < -0.1 or heights[_ANKLES].max() < -0.3:
            return False
        stood_on |= heights[_ANKLES].min() < 0.25
        squares = (pose**2).sum(axis=1)[:, None] - 2 * pose @ points.T + (points**2).sum(axis=1)
        points = points[~(squares < 0.25**2).any(axis=0)]
    if len(points) < 12:
        return False
    ground = floor.rotation[::2] @ points.T
    low, high = quantile(ground, 0.02), quantile(ground, 0.98)
    reach = np.hypot(*np.maximum(-low, high))
    beyond_tables = reach > _TABLE_REACH or floor.height > _TABLE_DROP
    return bool(np.hypot(*(high - low)) > _LEAST_SPAN and (stood_on or beyond_tables))


def _squared_with_walls(floor: Plane, readings: Readings) -> Plane:
    """A strip of noisy floor tells its slant badly, but large walls stand at right angles to it."""
    if _doubt(floor) < _WALL_LEAN / 2:
        return floor
    terms, covariance, down = floor.terms, floor.covariance, _unit(floor.terms)

    def upright(planes: np.ndarray) -> np.ndarray:
        return np.abs(_unit(planes) @ down) < _MOST_LEAN

    free, least = np.isfinite(readings.slopes) & ~floor.on, _LEAST_WALL * readings.grid_size
    for wall in readings.planes(free, upright, least, tries=2):
        # One step of a Kalman filter, for the observation that the two normals' product is 0.
        across = _unit(wall.terms) / np.linalg.norm(terms)
        lean = across @ terms
        variance = across @ covariance @ across + _WALL_LEAN**2
        variance += down @ wall.covariance @ down / (wall.terms @ wall.terms)
        if lean**2 < 3**2 * variance:
            gain = covariance @ across / variance
            terms, covariance = (
                terms - gain * lean,
                covariance - np.outer(gain, across @ covariance),
            )
    return Plane(terms, covariance, floor.on)


def _doubt(plane: Plane) -> float:
    """The standard error of a plane's direction, in radians."""
    normal = _unit(plane.terms)
    sideways = np.trace(plane.covariance) - normal @ plane.covariance @ normal
    return float(np.sqrt(max(sideways, 0)) / np.linalg.norm(plane.terms))


def _unit(terms: np.ndarray) -> np.ndarray:
    return terms / np.linalg.norm(terms, axis=-1, keepdims=True)


def _to_floor(plane: Plane) -> Floor:
    return Floor.from_plane(-plane.terms, 1 / float(np.linalg.norm(plane.terms)))
