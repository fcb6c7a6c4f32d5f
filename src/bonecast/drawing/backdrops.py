"""What lies behind the skeletons: the depth, the colour, or what each pixel shows."""

from typing import Any

import numpy as np
from PIL import Image

from bonecast.drawing.palette import HEAT, PART_COLOURS, PEOPLE, SLATE
from bonecast.jit import inline, int32, kernel
from bonecast.scene.frame import DepthFrame
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import BACKGROUND, PARTS
from bonecast.system.errors import BonecastError

LAYERS = ("depth", "parts", "probability", "index", "mask")
COLOR_LAYERS = ("color", "cutout")
"""Those that show the colour camera's view."""
PART = "left_hand"
"""The part whose probability is shown by default."""

_HALVING = 2.6  # metres over which brightness halves
_RELIEF = 0.012  # radians to each side, over which a surface's slope is taken
_NOISE = 0.07  # for each metre of distance, the slope that a sensor's noise gives a flat wall
_FADING = np.exp2(np.arange(2**16, dtype=np.float32) / (-1000 * _HALVING))  # by millimetres


def check_layer(layer: str, part: str) -> None:
    if layer not in (layers := LAYERS + COLOR_LAYERS):
        raise BonecastError(f"no layer is called {layer!r}; give one of {', '.join(layers)}")
    if part not in PARTS:
        raise BonecastError(f"no body part is called {part!r}; give one of {', '.join(PARTS)}")


def backdrop(
    scene: Scene,
    frame: DepthFrame,
    layer: str,
    part: str,
    colours: dict[int, int],
    turns: int,
    size: tuple[int, int],
) -> Image.Image:
    """A layer in RGB, after quarter `turns` clockwise. `colours` are `PersonColours`'."""
    pixels = _pixels(scene, frame, layer, part, colours)
    image = Image.fromarray(np.rot90(pixels, -turns))
    # Blending takes five times as long, and hardly shows in depth up to twice its own size.
    is_plain = layer not in COLOR_LAYERS and image.width <= size[0] <= 2 * image.width
    image = image.resize(size, Image.Resampling.NEAREST if is_plain else Image.Resampling.BILINEAR)
    if layer == "depth":  # coloured only now, since one channel is quicker to resize
        image.putpalette(SLATE.tobytes())
    return image.convert("RGB")


def _pixels(
    scene: Scene, frame: DepthFrame, layer: str, part: str, colours: dict[int, int]
) -> np.ndarray:
    if layer == "mask":
        return scene.mask
    if layer in COLOR_LAYERS:
        if (color := frame.color) is None:  # the camera dropped this picture
            return np.zeros((1, 1, 3), np.uint8)
        return color if layer == "color" else color * (scene.color_body_index[..., None] >= 0)
    light = brightness(frame.millimetres, frame.camera.fx)
    if layer == "depth":
        return light
    image = SLATE.take(light // 2, axis=0)
    if layer == "parts":
        where = scene.parts != BACKGROUND
        image[where] = PART_COLOURS[scene.parts[where]]
    elif layer == "index":
        for place, body in enumerate(scene.bodies):
            image[scene.body_index == place] = np.multiply(PEOPLE[colours[body.id]], 0.6)
    else:
        strength = scene.part_probabilities[..., PARTS.index(part)].clip(0, 1)
        cover = (5 * strength[..., None]).clip(0, 1)
        image[:] = image * (1 - cover) + HEAT[(255 * strength).astype(np.uint8)] * cover
    return image


def brightness(millimetres: np.ndarray, focal: float) -> np.ndarray:
    """Bytes that fall with distance, as if lit from the upper left. 0 where there is no reading."""
    reach = max(round(_RELIEF * focal), 1)
    wide = np.pad(np.ascontiguousarray(millimetres, np.uint16), reach, mode="edge")
    return _shade(wide, reach, np.float32(2 * reach / focal), _FADING)


@kernel
def _shade(wide: np.ndarray, reach: int, angle: np.float32, fading: np.ndarray) -> np.ndarray:
    """`wide` has a border of `reach` pixels. Slopes are taken over twice that, which is `angle`."""
    one = np.float32(1)
    result = np.empty((wide.shape[0] - 2 * reach, wide.shape[1] - 2 * reach), np.uint8)
    shade, fade = np.empty(result.shape[1], np.float32), np.empty(result.shape[1], np.float32)
    for y in range(len(result)):
        left, middle, right = wide[y + reach], wide[y + reach, reach:], wide[y + reach, 2 * reach :]
        above, below = wide[y, reach:], wide[y + 2 * reach, reach:]
        for x in range(len(shade)):
            depth = np.float32(middle[x])
            scale, noise = one / (max(depth, one) * angle), depth * np.float32(_NOISE / 1000)
            across = _slope(np.float32(right[x]), np.float32(left[x]), scale, noise)
            down = _slope(np.float32(below[x]), np.float32(above[x]), scale, noise)
            facing = np.float32(0.85) - np.float32(0.3) * across - np.float32(0.4) * down
            shade[x] = facing / np.sqrt(one + across * across + down * down)
        for x in range(len(shade)):  # apart, so that the others vectorise
            fade[x] = fading[middle[x]]
        for x in range(len(shade)):
            light = np.float32(10) + fade[x] * (
                np.float32(270 * 0.55) + np.float32(270 * 0.45) * shade[x]
            )
            result[y, x] = int32(min(light, np.float32(255))) if middle[x] else 0
    return result


@inline
def _slope(after: np.float32, before: np.float32, scale: np.float32, noise: np.float32) -> Any:
    raw = (after - before) * scale if min(after, before) > 0 else np.float32(0)
    return _within(raw - _within(raw, noise), np.float32(6))


@inline
def _within(value: Any, limit: Any) -> Any:
    return min(max(value, -limit), limit)
