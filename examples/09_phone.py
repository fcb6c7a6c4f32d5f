"""Track an iPhone's recording, and print where the phone and the people end up in the room.

python examples/09_phone.py [RECORDING.r3d]
"""

import sys
from importlib.resources import files

import numpy as np

import bonecast

source = sys.argv[1] if sys.argv[1:] else str(files("bonecast") / "data" / "demo")
pelvis = bonecast.JOINTS.index("pelvis")

tracker = bonecast.Tracker()
pose, places = np.eye(4), {}
with bonecast.open_depth(source) as recording:
    print(f"Poses: {recording.poses or 'none, so the camera is taken to stand still'}")
    for frame in recording:
        pose = pose if frame.pose is None else frame.pose
        for body in tracker.update(frame).bodies:
            places[body.id] = pose[:3, :3] @ body.positions[pelvis] + pose[:3, 3]

print("The camera ends at {:.2f}, {:.2f}, {:.2f}".format(*pose[:3, 3]))
for person, place in places.items():
    print("Person {} ends at {:.2f}, {:.2f}, {:.2f}".format(person, *place))
