"""Run a gesture test that was written for the Kinect v2 SDK, unchanged.

python examples/04_kinect_code.py [RECORDING]
"""

import sys
from collections import Counter
from importlib.resources import files

import bonecast
from bonecast.kinematics import as_kinect

SPINE_MID, HAND_LEFT, HAND_RIGHT = 1, 7, 11


def has_a_hand_up(joints):
    """Kinect v2's joint numbers and axes, in which y is up."""
    return max(joints[HAND_LEFT][1], joints[HAND_RIGHT][1]) > joints[SPINE_MID][1]


source = sys.argv[1] if sys.argv[1:] else str(files("bonecast") / "data" / "demo")

tracker, counts = bonecast.Tracker(), Counter()
for frame in bonecast.open_depth(source):
    for body in tracker.update(frame).bodies:
        counts[body.id] += bool(has_a_hand_up(as_kinect(body, "v2").positions))
for person, count in counts.items():
    print(f"Person {person} had a hand up in {count} frames")
