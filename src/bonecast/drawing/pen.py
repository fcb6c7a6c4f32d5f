"""Lines and polygons with smooth edges, which Pillow can only get by drawing them larger."""

import math

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from bonecast.jit import inline, kernel

CIRCLE = np.array([(math.cos(turn), math.sin(turn)) for turn in np.linspace(0, math.tau, 32)])
"""`(points, 2)`: a closed line of radius 1."""

_RED, _OPACITY, _WIDTH, _IS_FILLED, _POINTS, _COLUMNS = 0, 3, 4, 5, 6, 7  # of a shape's style


class Pen:
    """Gathers shapes, and then draws them in order, less those with a NaN.

    Shapes are `(n, points, 2)` in pixels from the image's corner, and widths count in `unit`
    pixels. Colours and opacities run to 255, and are one for all or one for each.
    """

    def __init__(self, unit: float) -> None:
        self.unit = unit
        self._points: list[np.ndarray] = []
        self._styles: list[np.ndarray] = []

    def lines(
        self, lines: np.ndarray, width: float | np.ndarray, colours: ArrayLike, opacities: ArrayLike
    ) -> None:
        """With round ends, so that a line of one point is a dot."""
        styles = np.zeros((len(lines), _COLUMNS))
        styles[:, :_OPACITY], styles[:, _OPACITY] = colours, opacities
        styles[:, _WIDTH], styles[:, _POINTS] = width * self.unit, lines.shape[1]
        self._points.append(lines.reshape(-1, 2))
        self._styles.append(styles)

    def polygons(self, outlines: np.ndarray, colours: ArrayLike, opacities: ArrayLike) -> None:
        """They must be convex."""
        self.lines(outlines, 0, colours, opacities)
        self._styles[-1][:, _IS_FILLED] = 1

    def draw_on(self, image: Image.Image) -> None:
        """Of an RGB image, only the part that the shapes can touch is copied out and back."""
        points, styles = np.concatenate(self._points), np.concatenate(self._styles)
        reach = styles[:, _WIDTH].max() / 2 + 1
        left, top = np.fmin.reduce(points.T, axis=1, initial=max(image.size)) - reach
        right, bottom = np.fmax.reduce(points.T, axis=1, initial=0) + reach + 1
        left, top = max(int(left), 0), max(int(top), 0)
        right, bottom = min(int(right), image.width), min(int(bottom), image.height)
        if left < right and top < bottom:
            part = image.crop((left, top, right, bottom))
            pixels = np.frombuffer(bytearray(part.tobytes("raw", "RGBX")), np.uint8)
            paint_shapes(pixels.reshape(part.height, -1, 4), points - (left, top), styles)
            part.frombytes(pixels.data, "raw", "RGBX")
            image.paste(part, (left, top))


@kernel
def paint_shapes(pixels: np.ndarray, points: np.ndarray, styles: np.ndarray) -> None:
    """Blend shapes into `(height, width, 4)` bytes. Each style takes the next few `points`."""
    (height, width, _), end = pixels.shape, 0
    cover = np.zeros(width, np.float32)
    for style in styles:
        first, end = end, end + int(style[_POINTS])
        reach, is_filled = style[_WIDTH] / 2 + 0.5, style[_IS_FILLED] > 0
        top, bottom, is_whole = np.inf, -np.inf, True
        for n in range(first, end):
            top, bottom = min(top, points[n, 1]), max(bottom, points[n, 1])
            is_whole &= abs(points[n, 0]) + abs(points[n, 1]) < 1e9
        if not is_whole:
            continue
        for row in range(max(int(top - reach), 0), min(int(bottom + reach) + 1, height)):
            low, high, enters, leaves, y = width, 0, np.inf, -np.inf, row + 0.5
            for n in range(first, end if is_filled else max(end - 1, first + 1)):
                after = n + 1 if n + 1 < end else first
                ax, ay, bx, by = points[n, 0], points[n, 1], points[after, 0], points[after, 1]
                if min(ay, by) - reach < y < max(ay, by) + reach:
                    start, stop = _cover_near(cover, ax, ay - y, bx - ax, by - ay, reach)
                    low, high = min(low, start), max(high, stop)
                    if is_filled and (ay <= y) != (by <= y):
                        crossing = ax + (bx - ax) * (y - ay) / (by - ay) - 0.5
                        enters, leaves = min(enters, crossing), max(leaves, crossing)
            for column in range(low, high):
                x = np.uint32(column)
                share = (1.0 if enters <= column <= leaves else cover[x]) * style[_OPACITY] / 255
                for channel in range(3):
                    old = pixels[row, x, channel]
                    pixels[row, x, channel] = old + share * (style[_RED + channel] - old) + 0.5
                cover[x] = 0


@inline
def _cover_near(
    cover: np.ndarray, x: float, y: float, across: float, down: float, reach: float
) -> tuple[int, int]:
    """Raise a row's `cover` within `reach` of a segment, which starts `y` below its middle.

    Returns the columns from and until which it looked.
    """
    begins, ends = 0.0, 1.0
    if abs(down) > 1e-6:
        begins = min(max((-y - reach) / down, 0.0), 1.0)
        ends = min(max((-y + reach) / down, 0.0), 1.0)
    start = min(max(int(x + min(begins * across, ends * across) - reach), 0), len(cover))
    stop = min(max(int(x + max(begins * across, ends * across) + reach) + 1, 0), len(cover))
    scale = 1 / (across * across + down * down + 1e-12)
    for column in range(start, stop):
        dx = column + 0.5 - x
        along = min(max((dx * across - y * down) * scale, 0.0), 1.0)
        gap = np.sqrt((dx - along * across) ** 2 + (y + along * down) ** 2)
        cover[np.uint32(column)] = max(cover[np.uint32(column)], min(reach - gap, 1.0))
    return start, stop
