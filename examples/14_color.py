"""Draw the skeletons on the colour picture, and cut the people out of it.

python examples/14_color.py [RECORDING]
"""

import sys
from importlib.resources import files
from itertools import islice

import numpy as np
from PIL import Image

import bonecast


def tinted(frame):
    """The bundled clip has no colour, so its depth stands in for a picture."""
    rgb = (np.exp(frame.depth[..., None] / (-6000, -3000, -1500)) * 255).astype(np.uint8)
    return bonecast.DepthFrame(frame.depth, frame.camera, frame.time, color=rgb)


source = sys.argv[1] if sys.argv[1:] else str(files("bonecast") / "data" / "demo")
with bonecast.open_depth(source, color=bool(sys.argv[1:])) as recording:
    tracker = bonecast.Tracker()
    frames = recording if sys.argv[1:] else map(tinted, recording)
    *_, scene = (tracker.update(frame) for frame in islice(frames, 10) if frame.color is not None)

scene.draw(layer="color").save("example.png")
Image.fromarray(np.dstack([scene.frame.color, scene.color_mask])).save("example-cutout.png")
print("Wrote example.png and example-cutout.png")
for body in scene.bodies:
    column, row = body.color_pixels[bonecast.JOINTS.index("head")]
    print(f"Person {body.id} has their head at column {column:.0f}, row {row:.0f}")
