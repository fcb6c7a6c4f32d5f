"""Track a recording, and print the floor and how high each person's left hand gets.

python examples/01_track.py [RECORDING]
"""

import sys
from importlib.resources import files

import bonecast

source = sys.argv[1] if sys.argv[1:] else str(files("bonecast") / "data" / "demo")
hand = bonecast.JOINTS.index("left_hand")

tracker = bonecast.Tracker()
floor, highest = None, {}
for frame in bonecast.open_depth(source):
    scene = tracker.update(frame)
    floor = scene.floor
    if floor is None:
        continue
    for body in scene.bodies:
        height = floor.to_world(body.positions[hand])[1]
        highest[body.id] = max(height, highest.get(body.id, 0))

if floor is None:
    sys.exit("No floor is in view")
print(f"The camera is {floor.height:.2f} m up and looks down by {floor.pitch:.0f} degrees")
for person, height in highest.items():
    print(f"Person {person} raised the left hand to {height:.2f} m")
