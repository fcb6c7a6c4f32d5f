"""Draw the frame in which a hand moves fastest, with where every joint goes next.

python examples/06_draw.py [RECORDING]
"""

import sys
from importlib.resources import files

import numpy as np

import bonecast

source = sys.argv[1] if sys.argv[1:] else str(files("bonecast") / "data" / "demo")
hands = [bonecast.JOINTS.index(name) for name in ("left_hand", "right_hand")]


def hand_speed(scene):
    speeds = [np.linalg.norm(body.velocities[hands], axis=1).max() for body in scene.bodies]
    return max(speeds, default=0)


tracker = bonecast.Tracker()
scene = max(map(tracker.update, bonecast.open_depth(source)), key=hand_speed)

# In a notebook, the image shows when it is a cell's last value.
image = scene.draw(layer="parts", ahead=0.3, ghost=True)
image.save("example.png")
print(
    f"Wrote example.png: a hand moves at {hand_speed(scene):.1f} m/s in frame {scene.frame.index}"
)
