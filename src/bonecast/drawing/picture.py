"""Skeletons and their prediction lines over the camera's view."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from numbers import Integral

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from bonecast.drawing.backdrops import PART, backdrop, check_layer
from bonecast.drawing.palette import JOINT_COLOURS, NIGHT, PEOPLE, Colour, PersonColours
from bonecast.scene.body import UNTIMED, Body
from bonecast.scene.camera import MAX_SIDE, Camera
from bonecast.scene.floor import Floor
from bonecast.scene.motion import RADIUS_90, checked_horizon, matrix_power
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import BONES, JOINTS
from bonecast.system.errors import BonecastError

AHEAD = 0.3
"""The horizon that is drawn by default, in seconds."""
STEEP = 55
"""Degrees of pitch beyond which a camera counts as looking straight down, or up."""

_LONG_SIDE, _LEAST_WIDTH = 640, 64  # pixels
_FINE = 2  # lines are drawn so many times larger and then reduced, to smooth their edges
_PATH_POINTS = 6
_ARROW_HEAD = 7  # pixels
_NEAREST = 0.1  # metres
_LEAST_LETTERS = 13  # pixels
_SEEN, _INFERRED, _GHOST, _REGION, _PLATE = 255, 115, 80, 40, 200  # opacities
_HEAD, *_HANDS = map(JOINTS.index, ("head", "left_hand", "right_hand"))
_BRIGHT = (238, 241, 247)
_CIRCLE = np.array([(math.cos(turn), math.sin(turn)) for turn in np.linspace(0, math.tau, 32)])


@dataclass(frozen=True, kw_only=True)
class Look:
    """What to draw. See `draw` for the other attributes.

    Attributes:
        upright: Turn a sideways camera's view, by the scene's floor.
        uncertainty: Shade each joint's 90% region at the horizon.
        hands: Ring an open hand, and put a square on a closed one.
        notes: For some people, words to write after their id.
        lettering: The least size of letters, as a share of the longer side, for a picture that
            will be shown smaller than it is.
    """

    layer: str = "depth"
    part: str = PART
    ahead: float = AHEAD
    ghost: bool = False
    mirror: bool = False
    width: int | None = None
    upright: bool = False
    uncertainty: bool = False
    hands: bool = False
    notes: Mapping[int, str] = field(default_factory=dict)
    lettering: float = 0.0

    def __post_init__(self) -> None:
        check_layer(self.layer, self.part)
        checked_horizon(self.ahead)
        width = self.width
        if width is not None and not (
            isinstance(width, Integral) and _LEAST_WIDTH <= width <= MAX_SIDE
        ):
            raise BonecastError(
                f"the width is {width!r}; give whole pixels, from {_LEAST_WIDTH} to {MAX_SIDE}"
            )


def draw(
    scene: Scene,
    *,
    layer: str = "depth",
    part: str = PART,
    ahead: float = AHEAD,
    ghost: bool = False,
    mirror: bool = False,
    width: int | None = None,
) -> Image.Image:
    """The camera's view with skeletons and prediction lines, as an RGB image of Pillow's.

    A rig's views are side by side. For one of them, draw `scene.seen_from(camera)`.

    Args:
        layer: What lies behind them: `depth`, `parts`, `probability` or `index`. `mask` is
            white silhouettes on black, with nothing over them.
        part: For `probability`, one of `PARTS`.
        ahead: The seconds that the lines reach into the future, up to 5. 0 draws none.
        ghost: Add a faint skeleton where the lines end.
        mirror: Flip left and right, as a mirror does.
        width: In pixels. By default the longer side has 640.
    """
    look = Look(layer=layer, part=part, ahead=ahead, ghost=ghost, mirror=mirror, width=width)
    if scene.views:
        return _mosaic(scene, look, PersonColours().update(scene))
    if scene.frame is None:
        raise BonecastError("this scene has no depth frame; take one from a Tracker")
    return picture(scene, scene.frame.camera, look)


def picture(
    scene: Scene, camera: Camera, look: Look, colours: dict[int, int] | None = None
) -> Image.Image:
    """The bodies as the camera sees them, over the scene's layer if it has a frame.

    `colours` is from a `PersonColours` that has had the scenes before this one too.
    """
    colours = colours or PersonColours().update(scene)
    if scene.views:
        return _mosaic(scene, look, colours)
    bodies = scene.in_space("camera").bodies
    turns = upright_turns(floor) if look.upright and (floor := scene.floor) else 0
    shape = camera.height / camera.width if turns % 2 else camera.width / camera.height
    width = look.width or round(_LONG_SIDE * min(shape, 1)) or 1
    size = int(width), max(round(width / shape), 1)
    if scene.frame is None:
        image = Image.new("RGB", size, NIGHT)
    else:
        pixels = backdrop(scene, scene.frame, look.layer, look.part, colours)
        image = Image.fromarray(pixels).rotate(-90 * turns, expand=True)
        image = image.resize(size, Image.Resampling.BILINEAR)
    if look.mirror:
        image = ImageOps.mirror(image)
    if not bodies or look.layer == "mask":
        return image
    image = image.resize((_FINE * size[0], _FINE * size[1]), Image.Resampling.NEAREST)
    pen = _Pen(image, camera, turns, look)
    for body in sorted(bodies, key=lambda body: -np.nan_to_num(body.positions[:, 2]).mean()):
        _draw_body(pen, body, look, PEOPLE[colours[body.id]])
    return image.reduce(_FINE)


def upright_turns(floor: Floor) -> int:
    """The quarter turns clockwise, from 0 to 3, that make a camera's image upright."""
    return 0 if abs(floor.pitch) > STEEP else round(floor.roll / 90) % 4


def paths(body: Body, ahead: float) -> np.ndarray:
    """`(points, 20, 3)`: each joint's way from where it is to where it is predicted to be."""
    times = np.linspace(0, ahead, _PATH_POINTS)[1:]
    return np.array([body.positions, *(body.predict(time) for time in times)])


def caption(image: Image.Image, text: str) -> None:
    """Write in the image's lower left corner."""
    size = max(image.width // 30, 10)
    ImageDraw.Draw(image).text(
        (size // 2, image.height - size // 2),
        text,
        font=_font(size),
        anchor="ls",
        stroke_width=2,
        stroke_fill=NIGHT,
    )


def _mosaic(scene: Scene, look: Look, colours: dict[int, int]) -> Image.Image:
    """A rig's views in a grid, whose size does not depend on which cameras have a frame."""
    count = len(scene.views)
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    width = max((look.width or _LONG_SIDE * min(columns, 2)) // columns, _LEAST_WIDTH)
    height, own = width * 3 // 4, replace(look, width=width, lettering=look.lettering * columns)
    image = Image.new("RGB", (columns * width, -(-count // columns) * height), NIGHT)
    for n, view in enumerate(scene.views):
        tile = Image.new("RGB", (width, height), NIGHT)
        if view.frame is not None:
            seen = picture(scene.seen_from(n), view.frame.camera, own, colours)
            tile = ImageOps.pad(seen, tile.size, color=NIGHT)
        if view.is_moved or view.frame is None:
            top = tile.crop((0, 0, width, height // 6))
            caption(top, f"Camera {n} {'has moved' if view.is_moved else 'has no frame'}")
            tile.paste(top)
        image.paste(tile, (n % columns * width, n // columns * height))
    return image


def _draw_body(pen: "_Pen", body: Body, look: Look, colour: Colour) -> None:
    joints = pen.place(body.positions)
    predicts = look.ahead and body.motion is not UNTIMED
    ways = pen.place(paths(body, look.ahead)) if predicts else None
    if predicts and look.uncertainty and body.motion:
        forecast = body.forecast(look.ahead)
        regions = zip(forecast.positions, forecast.covariances, JOINT_COLOURS.tolist(), strict=True)
        for point, covariance, own in regions:
            pen.region(point, covariance, (*own, _REGION))
    if ways is not None and look.ghost:
        for bone in BONES:
            pen.line(ways[-1, bone], 3, (*colour, _GHOST))
    for bone in BONES:
        if body.seen[list(bone)].all():
            pen.line(joints[list(bone)], 6, (*NIGHT, 130))
    for bone in BONES:
        opacity = _SEEN if body.seen[list(bone)].all() else _INFERRED
        pen.line(joints[list(bone)], 3.5, (*colour, opacity))
    for joint, own in enumerate(JOINT_COLOURS.tolist()):
        if ways is not None:
            pen.arrow(ways[:, joint], (*own, 235))
        radius = 6.5 if joint == _HEAD else 3.8
        pen.dot(joints[joint], radius, (*own, _SEEN if body.seen[joint] else _INFERRED))
    if look.hands:
        for hand, chance in zip(joints[_HANDS], body.hands_closed, strict=True):
            pen.hand(hand, chance)
    note = look.notes.get(body.id)
    pen.label(joints[_HEAD], f"{body.id}: {note}" if note else str(body.id), colour)


class _Pen:
    """Draws at places that may be NaN, in sizes that are meant for a picture 640 pixels long."""

    def __init__(self, image: Image.Image, camera: Camera, turns: int, look: Look) -> None:
        self._draw, self._camera = ImageDraw.Draw(image, "RGBA"), camera
        self._turns, self._mirror = turns, look.mirror
        self._size = np.array(image.size)
        self._unit = _FINE * (max(image.size) / _FINE / _LONG_SIDE) ** 0.7
        letters = 15 * self._unit, _FINE * _LEAST_LETTERS, look.lettering * max(image.size)
        self._letters = round(max(letters))

    def place(self, points: np.ndarray) -> np.ndarray:
        """Pixels, or NaN for points behind the camera or far out of its view."""
        camera = self._camera
        pixels = camera.project(np.where(points[..., 2:] > _NEAREST, points, np.nan))
        shares = (pixels + 0.5) / (camera.width, camera.height)
        for _ in range(self._turns):
            shares = np.stack([1 - shares[..., 1], shares[..., 0]], axis=-1)
        if self._mirror:
            shares[..., 0] = 1 - shares[..., 0]
        return np.where(np.abs(shares) < 4, shares * self._size, np.nan)

    def line(self, places: np.ndarray, width: float, colour: tuple[int, ...]) -> None:
        if np.isfinite(places).all():
            self._draw.line(places.ravel().tolist(), colour, max(round(width * self._unit), 1))

    def arrow(self, places: np.ndarray, colour: tuple[int, ...]) -> None:
        """A line far thinner than a bone, with a head, unless it is too short for one."""
        way, head = places[-1] - places[-3], _ARROW_HEAD * self._unit
        if np.hypot(*(places[-1] - places[0])) > head and (length := np.hypot(*way)) > 0:
            x, y = way * head / length
            corners = places[-1] + [
                (0, 0),
                (-x - y / 2.5, -y + x / 2.5),
                (y / 2.5 - x, -y - x / 2.5),
            ]
            self.line(places, 1.2, colour)
            self._draw.polygon(corners.ravel().tolist(), colour)

    def dot(self, place: np.ndarray, radius: float, colour: tuple[int, ...]) -> None:
        if np.isfinite(place).all():
            reach = radius * self._unit
            self._draw.ellipse([*(place - reach), *(place + reach)], colour)

    def hand(self, place: np.ndarray, closed: float) -> None:
        """A square if it is likely closed, a ring if it is likely open, and nothing for NaN."""
        if np.isfinite([*place, closed]).all():
            reach = (6 if closed > 0.5 else 10) * self._unit
            box = [*(place - reach), *(place + reach)]
            if closed > 0.5:
                self._draw.rectangle(box, _BRIGHT)
            else:
                self._draw.ellipse(box, outline=_BRIGHT, width=round(2 * self._unit))

    def region(self, point: np.ndarray, covariance: np.ndarray, colour: tuple[int, ...]) -> None:
        """The outline of a normal distribution's 90% region, filled."""
        centre, step = self.place(point), 1e-3
        slopes = (self.place(point + step * np.eye(3)) - centre) / step  # (3, 2), pixels a metre
        if np.isfinite(spread := slopes.T @ covariance @ slopes).all():
            outline = centre + RADIUS_90 * _CIRCLE @ matrix_power(spread, 0.5)
            self._draw.polygon(outline.ravel().tolist(), colour)

    def label(self, place: np.ndarray, text: str, colour: tuple[int, ...]) -> None:
        """Write on a dark plate above a place, or as near that as the picture's edges allow."""
        if np.isfinite(place).all():
            font = _font(self._letters)
            half = np.array([font.getlength(text) + 0.5 * self._letters, 1.1 * self._letters]) / 2
            middle = place - (0, 11 * self._unit + half[1])
            middle = np.maximum(np.minimum(middle, self._size - half), half)
            plate = [*(middle - half), *(middle + half)]
            self._draw.rounded_rectangle(plate, self._letters // 4, (*NIGHT, _PLATE))
            self._draw.text(tuple(middle), text, colour, font, "mm", stroke_width=1)


@lru_cache(maxsize=8)
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
