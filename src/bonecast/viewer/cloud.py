"""A depth frame as points for the 3D view."""

from functools import lru_cache
from math import ceil, sqrt

import numpy as np

from bonecast.drawing.backdrops import brightness
from bonecast.drawing.palette import PEOPLE, SLATE
from bonecast.geometry import rigid
from bonecast.scene.camera import Camera
from bonecast.scene.frame import DepthFrame
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import BONES
from bonecast.viewer.entries import views_of

POINT = np.dtype([("place", "<i2", 3), ("size", "<i2"), ("colour", "u1", 3), ("alpha", "u1")])
"""Millimetres, the point's width in millimetres, and RGBA."""

_MOST_POINTS = 40_000  # of one camera. Each of a rig's gets fewer
_FARTHEST = 30.0  # metres, which `POINT` can hold
_SKIN = 0.2  # metres from a joint, or a bone's middle, to the points in its person's colour
_SOLES = 0.03  # metres above the floor
_SQUARE = 0.5  # metres
_ROOM = SLATE[np.arange(256) * 3 // 4 + 8]  # neither lost in the night nor glaring
_BONES = np.array(BONES)


def cloud(
    scene: Scene,
    to_world: np.ndarray,
    colours: dict[int, int],
    *,
    has_floor: bool,
    in_color: bool = False,
    without_people: bool = False,
) -> np.ndarray:
    """An even sample of the scene's frames as `POINT`s, in world space less `origin_of(to_world)`.

    Those around a skeleton take its colour, dimmed, and those on the floor are chequered. With
    `in_color`, those that a colour camera sees are as it sees them.
    """
    views = [view for view in views_of(scene) if view.frame and not view.is_moved]
    if not views:
        return np.zeros(0, POINT)
    budget = int(_MOST_POINTS / sqrt(len(views)))
    samples = [_sample(v.frame, to_world @ v.pose, budget, in_color) for v in views if v.frame]
    places, widths, light, pictured = map(np.concatenate, zip(*samples, strict=True))
    shades, is_kept = _ROOM[light], np.ones(len(places), bool)
    if has_floor:
        is_odd = (places[:, 0] // _SQUARE + places[:, 2] // _SQUARE) % 2 == 1
        shades[is_odd & (np.abs(places[:, 1]) < 2 * _SOLES)] -= 9
    for body in scene.bodies:
        own = _around(places, rigid.apply(to_world, body.positions))
        shades[own] = np.outer(0.25 + light[own] / 800, PEOPLE[colours[body.id]])
        is_kept[own] = not without_people
    points = np.empty(len(places), POINT)
    points["place"] = 1000 * (places - origin_of(to_world)).clip(-_FARTHEST, _FARTHEST)
    points["size"] = 1000 * widths
    points["colour"], points["alpha"] = np.where(pictured < 0, shades, pictured), 255
    return points[is_kept]


def origin_of(to_world: np.ndarray) -> np.ndarray:
    """A place on the floor near the camera, which may travel farther than a `POINT` reaches."""
    return to_world[:3, 3].round() * (1, 0, 1)


def _sample(
    frame: DepthFrame, pose: np.ndarray, budget: int, in_color: bool
) -> tuple[np.ndarray, ...]:
    """Up to so many places in the world, with their widths, brightness, and RGB or else -1."""
    step, rays = _sampled_rays(frame.camera, budget)
    depth, focal = frame.millimetres[::step, ::step], frame.camera.fx / step
    kept = (depth > 0) & np.isfinite(rays[..., 0])
    metres = depth[kept] / 1000
    places = rays[kept] * metres[:, None]
    pictured = np.full(places.shape, -1, np.int16)
    if in_color and frame.color_view and (picture := frame.color) is not None:
        pixels = frame.color_view.pixels_of(places).round()
        is_inside = ((pixels >= 0) & (pixels < picture.shape[1::-1])).all(axis=1)
        columns, rows = pixels[is_inside].astype(int).T
        pictured[is_inside] = picture[rows, columns]
    return rigid.apply(pose, places), metres / focal, brightness(depth, focal)[kept], pictured


def _around(places: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """The indices of the places that are on a skeleton's body."""
    marks = np.vstack([joints, joints[_BONES].mean(axis=1)])
    low, high = marks.min(axis=0) - _SKIN, marks.max(axis=0) + _SKIN
    low[1] = max(low[1], min(_SOLES, joints[:, 1].min()))
    near = np.flatnonzero((places[:, 0] > low[0]) & (places[:, 0] < high[0]))
    near = near[((places[near] > low) & (places[near] < high)).all(axis=1)]
    squared = (places[near] ** 2).sum(axis=1)[:, None] - 2 * places[near] @ marks.T
    return near[(squared + (marks**2).sum(axis=1)).min(axis=1) < _SKIN**2]


@lru_cache(maxsize=16)
def _sampled_rays(camera: Camera, budget: int) -> tuple[int, np.ndarray]:
    step = ceil(sqrt(camera.width * camera.height / budget))
    return step, camera.rays(camera.pixel_grid()[::step, ::step])
