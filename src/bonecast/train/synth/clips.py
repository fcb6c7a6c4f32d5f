"""Save synthetic scenes as a labelled clip."""

import csv
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from PIL import Image

from bonecast.detection.forest.working_image import FOCAL
from bonecast.scene.camera import Camera
from bonecast.scene.skeleton import JOINTS
from bonecast.train.synth.assets import Assets
from bonecast.train.synth.raster import tag_parts
from bonecast.train.synth.scenes import SceneMaker, Shot

CAMERA = Camera(width=256, height=192, fx=FOCAL, fy=FOCAL, cx=127.5, cy=95.5)
_STILLS = 3  # keeps these seeds apart from training's
_SHARD = 250
_UNNOTICEABLE = 0.03  # square metres


def stills(assets: Assets, seed: int, sensor: str | None, staged: bool = False) -> Iterator[Shot]:
    """Endless scenes in which each person is plainly in view or all but hidden.

    That makes the labels complete: a tracker should find those in view and nobody else.
    """
    for shard in range(1 << 32):
        maker = SceneMaker(assets, (seed, _STILLS, shard), sensor, CAMERA, staged=staged)
        for _ in range(_SHARD):
            shot = maker.shot()
            if (shot.in_view() | (shot.visible_areas() < _UNNOTICEABLE)).all():
                yield shot


def write_clip(folder: Path, shots: Iterable[Shot], fps: float) -> int:
    """Write depth, parts, joints and counts, and return the number of frames."""
    for name in ("depth", "parts"):
        (folder / name).mkdir(parents=True)
    counts: dict[int, int] = {}
    with (folder / "joints.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["frame", "person", "joint", "x", "y", "z"])
        try:
            for frame, shot in enumerate(shots):
                if frame == 0:
                    spec = {k: v for k, v in asdict(shot.camera).items() if v not in ((), None)}
                    (folder / "camera.json").write_text(json.dumps(spec | {"fps": fps}) + "\n")
                people = shot.in_view().nonzero()[0]
                table.writerows(
                    [frame, person, name, *(f"{value:.4f}" for value in point)]
                    for person in people
                    for name, point in zip(JOINTS, shot.joints[person], strict=True)
                )
                counts[frame] = len(people)
                Image.fromarray(tag_parts(shot.tags)).save(folder / "parts" / f"{frame:06d}.png")
                Image.fromarray(shot.depth).save(folder / "depth" / f"{frame:06d}.png")
        finally:
            (folder / "people.json").write_text(json.dumps(counts) + "\n")
    return len(counts)
