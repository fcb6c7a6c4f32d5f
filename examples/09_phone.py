"""Track an iPhone's recording, and print where the phone and the people end up in the room.

python examples/09_phone.py [RECORDING.r3d]
"""

import sys
from importlib.resources import files

import bonecast

source = sys.argv[1] if sys.argv[1:] else str(files("bonecast") / "data" / "demo")
pelvis = bonecast.JOINTS.index("pelvis")

tracker = bonecast.Tracker()
places = {}
with bonecast.open_depth(source) as recording:
    print(f"Poses: {recording.poses or 'none, so they are worked out from the depth'}")
    for frame in recording:
        scene = tracker.update(frame)
        for body in scene.in_space("map").bodies:
            places[body.id] = body.positions[pelvis]

print("The camera ends at {:.2f}, {:.2f}, {:.2f}".format(*scene.camera_pose[:3, 3]))
for person, place in places.items():
    print("Person {} ends at {:.2f}, {:.2f}, {:.2f}".format(person, *place))
