"""Make the pictures that explain the joints and how Bonecast works, from the bundled clip.

python docs/images/explain.py
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import bonecast
from bonecast.cli.options import DEMO
from bonecast.kinematics import REST_POSE

FRAME = 50
AHEAD = 0.3
SCALE = 3  # pictures are drawn this much larger, and shrunk to smooth their edges
INK, GREY, BLUE, ORANGE = "#222222", "#c8c8c8", "#1f6fc5", "#d9700a"


class Sheet:
    def __init__(self, width: int, height: int) -> None:
        self.image = Image.new("RGB", (SCALE * width, SCALE * height), "white")
        self._pen, self._font = ImageDraw.Draw(self.image), ImageFont.load_default(SCALE * 15)

    def text(self, at, words: str, anchor: str = "mm", colour: str = INK) -> None:
        self._pen.text(tuple(SCALE * np.array(at)), words, colour, self._font, anchor)

    def line(self, points, colour: str, width: int = 2) -> None:
        self._pen.line((SCALE * np.array(points)).ravel().tolist(), colour, SCALE * width, "curve")

    def dot(self, at, colour: str, radius: int = 5) -> None:
        box = SCALE * np.array([np.subtract(at, radius), np.add(at, radius)])
        self._pen.ellipse(box.ravel().tolist(), colour)

    def save(self, name: str) -> None:
        path = Path(__file__).with_name(name)
        small = self.image.reduce(SCALE).quantize(128, Image.Quantize.FASTOCTREE)
        small.save(path, optimize=True)
        print(f"{name}: {path.stat().st_size / 1000:.0f} kB")


def joints() -> None:
    sheet = Sheet(720, 420)
    spots = (360, 390) + 220 * (REST_POSE - [0, REST_POSE[:, 1].min(), 0])[:, :2] * (1, -1)
    for row, name in enumerate(bonecast.JOINTS):  # arms down and toes out, to make room for names
        side = 1 if name.startswith("left") else -1
        if name.endswith(("elbow", "wrist", "hand")):
            shoulder = spots[bonecast.JOINTS.index(name.split("_")[0] + "_shoulder")]
            spots[row] = shoulder + abs(spots[row, 0] - shoulder[0]) * np.array([0.8 * side, 0.8])
        elif name.endswith("foot"):
            spots[row] += (14 * side, 10)
    for bone in bonecast.BONES:
        sheet.line(spots[list(bone)], GREY, 4)
    for row, (name, spot) in enumerate(zip(bonecast.JOINTS, spots, strict=True)):
        is_right = name.startswith("right")
        colour = INK if "_" not in name else ORANGE if is_right else BLUE
        sheet.dot(spot, colour)
        offset = (
            -12 if is_right else 12,
            {"hip": 4, "neck": -14, "hand": 2}.get(name.split("_")[-1], -6),
        )
        sheet.text(spot + offset, f"{row} {name}", "rm" if is_right else "lm", colour)
    sheet.save("joints.png")


def stages(scene: bonecast.Scene) -> None:
    width, nobody = 354 * SCALE, scene.replace(bodies=[])
    likeliest = nobody.part_probabilities.argmax(axis=-1)
    colours = np.random.default_rng(2).integers(60, 256, (len(bonecast.PARTS), 3), np.uint8)
    colours[0] = 30
    depth = nobody.draw(width=width)
    panels = {
        "1. Depth": depth,
        "2. The forest's body parts": Image.fromarray(colours[likeliest]).resize(depth.size, 0),
        "3. Skeletons": scene.draw(ahead=0, width=width),
        f"4. The poses {AHEAD} s later": scene.draw(ahead=AHEAD, ghost=True, width=width),
    }
    sheet = Sheet(720, 596)
    for place, (title, panel) in enumerate(panels.items()):
        x, y = 4 + 358 * (place % 2), 28 + 296 * (place // 2)
        sheet.image.paste(panel, (SCALE * x, SCALE * y))
        sheet.text((x + 2, y - 13), title, "lm")
    sheet.save("stages.png")


def schedule() -> None:
    """The default preset's routine, with somebody walking in."""
    sheet, newcomer = Sheet(720, 204), 15
    rows = {"Follower": range(30), "Glance": range(0, 30, 5), "Search": [0, newcomer]}
    rows["Dense network"] = [newcomer]
    for row, ((name, frames), colour) in enumerate(
        zip(rows.items(), (BLUE, BLUE, ORANGE, INK), strict=True)
    ):
        y = 52 + 34 * row
        sheet.text((118, y), name, "rm")
        for frame in range(30):
            is_run = frame in frames
            sheet.dot((142 + 19 * frame, y), colour if is_run else GREY, 7 if is_run else 2)
    sheet.text((142 + 19 * newcomer, 20), "Somebody new is found")
    sheet.text((418, 186), "One second of video, a column for each frame")
    sheet.save("schedule.png")


def prediction(scenes: list[bonecast.Scene]) -> None:
    bodies = [next(b for b in scene.in_space("world").bodies if b.id == 0) for scene in scenes]
    hand = bonecast.JOINTS.index("left_hand")
    heights = np.array([body.positions[hand, 1] for body in bodies])
    low, high = np.floor(2 * heights.min()) / 2, np.ceil(2 * heights.max()) / 2

    def spot(time: float, height: float) -> tuple[float, float]:
        return 64 + 210 * time, 250 - 205 * (height - low) / (high - low)

    sheet = Sheet(720, 290)
    for height in np.arange(low, high + 0.1, 0.5):
        sheet.line([spot(0, height), spot(3, height)], GREY, 1)
        sheet.text((56, spot(0, height)[1]), f"{height:.1f} m", "rm")
    for second in range(4):
        sheet.text((spot(second, 0)[0], 270), f"{second} s")
    sheet.line([spot(s.time, height) for s, height in zip(scenes, heights, strict=True)], BLUE)
    for scene, body in list(zip(scenes, bodies, strict=True))[9:-9:6]:
        path = [spot(scene.time + s, body.predict(s)[hand, 1]) for s in np.linspace(0, AHEAD, 10)]
        sheet.line(path, ORANGE)
        sheet.dot(path[0], ORANGE, 3)
    sheet.text((64, 18), "A hand's height", "lm", BLUE)
    sheet.text((200, 18), f"What was predicted at each dot, for the next {AHEAD} s", "lm", ORANGE)
    sheet.save("prediction.png")


if __name__ == "__main__":
    tracked = list(map(bonecast.Tracker().update, bonecast.open_depth(DEMO)))
    joints()
    schedule()
    stages(tracked[FRAME])
    prediction(tracked)
