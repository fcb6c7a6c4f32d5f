"""Teach a gesture by showing it, and watch for it.

python examples/10_gestures.py [EXAMPLE [RECORDING]]
"""

import sys
from importlib.resources import files

import bonecast

example = sys.argv[1] if sys.argv[1:] else str(files("bonecast") / "data" / "demo")
source = sys.argv[2] if sys.argv[2:] else example

tracks = bonecast.Track.from_scenes(bonecast.Tracker().update_batch(bonecast.open_depth(example)))
gesture = bonecast.Gesture.learn("shown", tracks)  # from whoever moves most
gesture.save("shown.npz")
print(f"Learned a gesture of the {' and '.join(gesture.limbs)}")

tracker = bonecast.Tracker(gestures=[gesture])
for frame in bonecast.open_depth(source):
    scene = tracker.update(frame)
    for body in scene.bodies if scene.index % 10 == 0 else ():
        if share := tracker.gestures.progress(body.id)["shown"]:
            print(f"{scene.time:.2f} s: person {body.id} is {share:.0%} through it")
    for event in scene.events:
        if event.name == "shown":
            print(f"{scene.time:.2f} s: person {event.person} did it")
