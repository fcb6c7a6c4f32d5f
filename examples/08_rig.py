"""Calibrate several cameras by the people in their recordings, and track with all of them.

python examples/08_rig.py [RECORDING RECORDING...]
"""

import sys
from importlib.resources import files
from itertools import zip_longest
from tempfile import TemporaryDirectory

import bonecast
from bonecast.sources import ClipWriter

sources = sys.argv[1:]
if not sources:  # the bundled clip, and a copy as from a camera that lies on its side
    spare = TemporaryDirectory()
    sources = [str(files("bonecast") / "data" / "demo"), spare.name]
    with ClipWriter(spare.name, fps=30) as writer:
        for frame in bonecast.open_depth(sources[0], rotate=90):
            writer.write(frame)

rig = bonecast.Rig.calibrate(zip_longest(*map(bonecast.open_depth, sources)))
rig.save("example-rig.json")
for number, camera in enumerate(rig.cameras):
    print(f"Camera {number}: placed within {100 * camera.calibration.position_error:.1f} cm")

tracker, people = bonecast.Tracker(rig=rig), set()
with rig.open(sources) as recording:
    for frames in recording:
        scene = tracker.update(frames)
        people.update(body.id for body in scene.bodies)
scene.draw().save("example-rig.png")
print(f"Wrote example-rig.png: {len(people)} people in {len(scene.views)} views")
