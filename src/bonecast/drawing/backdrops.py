"""What lies behind the skeletons: the depth, or what each pixel shows."""

import numpy as np

from bonecast.drawing.palette import HEAT, PART_COLOURS, PEOPLE, SLATE
from bonecast.scene.frame import DepthFrame
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import BACKGROUND, PARTS
from bonecast.system.errors import BonecastError

LAYERS = ("depth", "parts", "probability", "index", "mask")
PART = "left_hand"
"""The part whose probability is shown by default."""

_HALVING = 2.6  # metres over which brightness halves
_RELIEF = 0.012  # radians to each side, over which a surface's slope is taken
_NOISE = 0.07  # for each metre of distance, the slope that a sensor's noise gives a flat wall


def check_layer(layer: str, part: str) -> None:
    if layer not in LAYERS:
        raise BonecastError(f"no layer is called {layer!r}; give one of {', '.join(LAYERS)}")
    if part not in PARTS:
        raise BonecastError(f"no body part is called {part!r}; give one of {', '.join(PARTS)}")


def backdrop(
    scene: Scene, frame: DepthFrame, layer: str, part: str, colours: dict[int, int]
) -> np.ndarray:
    """One of `LAYERS` as `(height, width, 3)` bytes. `colours` is from `PersonColours`."""
    if layer == "mask":
        return np.dstack([scene.mask] * 3)
    light = brightness(frame.millimetres, frame.camera.fx)
    if layer == "depth":
        return SLATE.take(light, axis=0)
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
    depth = millimetres.astype(np.float32)
    reach = max(round(_RELIEF * focal), 1)
    wide = np.pad(depth, reach, mode="edge")
    span = np.maximum(depth, 1) * np.float32(2 * reach / focal)
    noise = depth * np.float32(_NOISE / 1000)

    def slope(after: np.ndarray, before: np.ndarray) -> np.ndarray:
        raw = (after - before) * ((after > 0) & (before > 0)) / span
        return (raw - raw.clip(-noise, noise)).clip(-6, 6)

    across = slope(wide[reach:-reach, 2 * reach :], wide[reach:-reach, : -2 * reach])
    down = slope(wide[2 * reach :, reach:-reach], wide[: -2 * reach, reach:-reach])
    facing = (0.85 - 0.3 * across - 0.4 * down) / np.sqrt(1 + across * across + down * down)
    light = np.exp2(depth / (-1000 * _HALVING)) * (0.55 + 0.45 * facing)
    return ((10 + 270 * light).clip(0, 255) * (depth > 0)).astype(np.uint8)
