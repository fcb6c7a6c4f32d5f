"""For a camera on a robot: say whose path may come within a metre of it in the next 2 s.

python examples/13_robot.py [RECORDING]
"""

import sys
from importlib.resources import files

import numpy as np

import bonecast

source = sys.argv[1] if sys.argv[1:] else str(files("bonecast") / "data" / "demo")
pelvis, plan = bonecast.JOINTS.index("pelvis"), [0, 2]  # x and z lie along the floor

tracker, closest = bonecast.Tracker(), {}
with bonecast.open_depth(source) as recording:
    for frame in recording:
        scene = tracker.update(frame)
        if scene.floor is None:
            continue
        robot = scene.camera_to("world")[plan, 3]
        for body in scene.in_space("world").bodies:
            for seconds in (0.5, 1, 1.5, 2):
                forecast = body.forecast(seconds)
                spread = np.linalg.eigvalsh(forecast.covariances[pelvis][np.ix_(plan, plan)])[-1]
                gap = np.linalg.norm(forecast.positions[pelvis, plan] - robot) - 2 * spread**0.5
                closest[body.id] = min(gap, closest.get(body.id, np.inf))

print("The camera ends at {:.2f}, {:.2f}, {:.2f}".format(*scene.camera_pose[:3, 3]))
for person, gap in sorted(closest.items()):
    print(f"Person {person} might have come within {max(gap, 0):.1f} m" + ": stop" * int(gap < 1))
