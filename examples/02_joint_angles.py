"""Save tracks, read them back, and print the range of each knee and elbow.

python examples/02_joint_angles.py [RECORDING]
"""

import sys
from importlib.resources import files

import numpy as np

import bonecast
from bonecast.export import open_writer
from bonecast.kinematics import joint_angles

source = sys.argv[1] if sys.argv[1:] else str(files("bonecast") / "data" / "demo")

tracker = bonecast.Tracker()
with open_writer("example-tracks.csv") as writer:
    for frame in bonecast.open_depth(source):
        writer.write(frame.index, frame.time, tracker.update(frame).bodies)

for person, track in bonecast.read_tracks("example-tracks.csv").items():
    angles = joint_angles(track.positions)
    for joint in ("left_elbow", "right_elbow", "left_knee", "right_knee"):
        low, high = np.nanpercentile(angles[joint], (2, 98))
        print(f"Person {person}, {joint}: {low:.0f} to {high:.0f} degrees")
