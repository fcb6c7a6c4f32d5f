"""Skeletons and their prediction lines over the camera's view."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from numbers import Integral
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from bonecast.drawing.backdrops import COLOR_LAYERS, PART, backdrop, check_layer
from bonecast.drawing.palette import JOINT_COLOURS, NIGHT, PEOPLE, Colour, PersonColours
from bonecast.drawing.pen import CIRCLE, Pen
from bonecast.geometry import rigid
from bonecast.scene.body import UNTIMED, Body
from bonecast.scene.camera import MAX_SIDE, Camera
from bonecast.scene.floor import Floor
from bonecast.scene.motion import RADIUS_90, Forecast, checked_horizon, matrix_power
from bonecast.scene.registration import with_rim
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import BONES, JOINTS
from bonecast.system.errors import BonecastError

AHEAD = 0.3
"""The horizon that is drawn by default, in seconds."""
STEEP = 55
"""Degrees of pitch beyond which a camera counts as looking straight down, or up."""

_LONG_SIDE, _LEAST_WIDTH = 640, 64  # pixels
_FINE = 2  # labels are drawn so many times larger and then reduced, to smooth their edges
_PATH_POINTS = 6
_ARROW_HEAD = 7  # pixels
_NEAREST = 0.1  # metres
_LEAST_LETTERS = 13  # pixels
_SEEN, _INFERRED, _GHOST, _REGION, _PLATE = 255, 115, 80, 40, 200  # opacities
_HEAD, *_HANDS = map(JOINTS.index, ("head", "left_hand", "right_hand"))
_BRIGHT = (238, 241, 247)
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_BONES = np.array(BONES)
_DOTS = np.where(np.arange(len(JOINTS)) == _HEAD, 13, 7.6)  # pixels across, in a picture 640 long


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
        layer: What lies behind them: `depth`, `parts`, `probability`, `index` or `color`.
            `mask` is white silhouettes on black, and `cutout` the people in colour on black,
            with nothing over them.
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
    if look.layer in COLOR_LAYERS:
        if scene.frame is None or (view := scene.frame.color_view) is None:
            raise BonecastError(
                "this scene has no colour; open its source with `color=True`, or draw the depth"
            )
        camera, back = with_rim(view.camera), rigid.invert(view.pose)
        bodies = [body.transformed(back[:3, :3], back[:3, 3]) for body in bodies]
    turns = upright_turns(floor) if look.upright and (floor := scene.floor) else 0
    shape = camera.height / camera.width if turns % 2 else camera.width / camera.height
    width = look.width or round(_LONG_SIDE * min(shape, 1)) or 1
    size = int(width), max(round(width / shape), 1)
    if scene.frame is None:
        image = Image.new("RGB", size, NIGHT)
    else:
        image = backdrop(scene, scene.frame, look.layer, look.part, colours, turns, size)
    if look.mirror:
        image = ImageOps.mirror(image)
    if not bodies or look.layer in ("mask", "cutout"):
        return image
    lens = _Lens(camera, size, turns, look.mirror)
    for body in sorted(bodies, key=lambda body: -np.nan_to_num(body.positions[:, 2]).mean()):
        _draw_body(image, lens, body, look, PEOPLE[colours[body.id]])
    return image


def upright_turns(floor: Floor) -> int:
    """The quarter turns clockwise, from 0 to 3, that make a camera's image upright."""
    return 0 if abs(floor.pitch) > STEEP else round(floor.roll / 90) % 4


def paths(body: Body, ahead: float) -> np.ndarray:
    """`(points, 20, 3)`: each joint's way from where it is to where it is predicted to be."""
    times = (ahead * (n / (_PATH_POINTS - 1)) for n in range(1, _PATH_POINTS))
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


def _draw_body(image: Image.Image, lens: "_Lens", body: Body, look: Look, colour: Colour) -> None:
    predicts = look.ahead and body.motion is not UNTIMED
    ways = lens.place(paths(body, look.ahead) if predicts else body.positions[None])
    unit = (max(image.size) / _LONG_SIDE) ** 0.7
    pen = Pen(unit)
    if predicts and look.uncertainty and body.motion:
        pen.polygons(lens.outlines(body.forecast(look.ahead)), JOINT_COLOURS, _REGION)
    _draw_skeleton(pen, ways, body, look, colour)
    pen.draw_on(image)
    if np.isfinite(head := ways[0, _HEAD]).all():
        note, least = look.notes.get(body.id), look.lettering * max(image.size)
        text = f"{body.id}: {note}" if note else str(body.id)
        label = _label(text, colour, round(_FINE * max(15 * unit, _LEAST_LETTERS, least)))
        (x, y), wide, tall = head.tolist(), label.width, label.height
        left = max(min(x - wide / 2, image.width - wide), 0)
        top = max(min(y - 11 * unit - tall, image.height - tall), 0)
        image.paste(label, (round(left), round(top)), label)


def _draw_skeleton(pen: Pen, ways: np.ndarray, body: Body, look: Look, colour: Colour) -> None:
    """`ways` is `(points, 20, 2)`: the joints' pixels, and then any that they are predicted at."""
    bones, is_seen = ways[0, _BONES], body.seen[_BONES].all(axis=1)
    if len(ways) > 1 and look.ghost:
        pen.lines(ways[-1, _BONES], 3, colour, _GHOST)
    pen.lines(bones[is_seen], 6, NIGHT, 130)
    pen.lines(bones[~is_seen], 3.5, colour, _INFERRED)
    pen.lines(bones[is_seen], 3.5, colour, _SEEN)
    if len(ways) > 1:
        _draw_arrows(pen, ways.swapaxes(0, 1))
    pen.lines(ways[0, :, None], _DOTS, JOINT_COLOURS, np.where(body.seen, _SEEN, _INFERRED))
    if look.hands:  # a square if likely closed, a ring if likely open, and nothing for NaN
        hands, closed = ways[0, _HANDS, None], body.hands_closed
        pen.polygons(hands[closed > 0.5] + 6 * pen.unit * _SQUARE, _BRIGHT, _SEEN)
        pen.lines(hands[closed <= 0.5] + 9 * pen.unit * CIRCLE, 2, _BRIGHT, _SEEN)


def _draw_arrows(pen: Pen, lines: np.ndarray) -> None:
    """Lines far thinner than a bone, with heads, except those that are too short for one."""
    places, head = lines @ (1, 1j), _ARROW_HEAD * pen.unit
    tips, ways = places[:, -1:], places[:, -1:] - places[:, -3:-2]
    shown = (np.abs(places[:, -1] - places[:, 0]) > head) & (np.abs(ways[:, 0]) > 0)
    corners = tips[shown] - head * np.sign(ways[shown]) * (0, 1 + 0.4j, 1 - 0.4j)
    pen.lines(lines[shown], 1.2, JOINT_COLOURS[shown], 235)
    pen.polygons(corners[..., None].view(float), JOINT_COLOURS[shown], 235)


class _Lens(NamedTuple):
    """From the camera's axes to a picture of some `size`, which may be turned and mirrored."""

    camera: Camera
    size: tuple[int, int]
    turns: int
    mirror: bool

    def place(self, points: np.ndarray) -> np.ndarray:
        """Pixels, or NaN for points behind the camera or far out of its view."""
        camera = self.camera
        pixels = camera.pixels_of(np.where(points[..., 2:] > _NEAREST, points, np.nan))
        shares = (pixels + 0.5) / (camera.width, camera.height)
        for _ in range(self.turns):
            shares = np.stack([1 - shares[..., 1], shares[..., 0]], axis=-1)
        if self.mirror:
            shares[..., 0] = 1 - shares[..., 0]
        return np.where(np.abs(shares) < 4, shares * self.size, np.nan)

    def outlines(self, forecast: Forecast) -> np.ndarray:
        """`(20, points, 2)`: pixels around each joint's 90% region, or NaN."""
        centres, step = self.place(forecast.positions)[:, None], 1e-3
        slopes = (self.place(forecast.positions[:, None] + step * np.eye(3)) - centres) / step
        spreads = slopes.swapaxes(1, 2) @ forecast.covariances @ slopes
        known = np.isfinite(spreads).all(axis=(1, 2))
        spreads[known] = matrix_power(spreads[known], 0.5)
        return centres + RADIUS_90 * CIRCLE @ spreads


@lru_cache(maxsize=64)
def _label(text: str, colour: Colour, size: int) -> Image.Image:
    """Text on a dark plate, drawn in letters of this `size` and then reduced by `_FINE`."""
    font = _font(size)
    label = Image.new("RGBA", (round(font.getlength(text) + 0.5 * size), round(1.1 * size)))
    pen, (width, height) = ImageDraw.Draw(label), label.size
    pen.rounded_rectangle((0, 0, width - 1, height - 1), size // 4, (*NIGHT, _PLATE))
    pen.text((width / 2, height / 2), text, colour, font, "mm", stroke_width=1)
    return label.reduce(_FINE)


@lru_cache(maxsize=8)
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
