"""What is public, what release 0.2.0 made public, and what an install must bring along."""

import ast
import inspect
import re
import sys
import tomllib
from functools import reduce
from importlib import import_module
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import bonecast
from bonecast import export, floor, kinematics, sources
from bonecast.export.osc import OscSender

ROOT = Path(__file__).parents[1]
SOURCES = {
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts): path.read_text("utf-8")
    for path in (ROOT / "src").rglob("*.py")
}
PUBLIC = re.findall(r"^\| `(bonecast[\w.]*)` \|", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
DEMO = ROOT / "src/bonecast/data/demo"

# The names and keywords in the docs and examples of 0.2.0. Never shorten these lists.
RELEASED_NAMES = {
    "bonecast": "BONES JOINTS PARTS BonecastError Body Camera.preset DepthFrame Floor Scene.draw "
    "Track Tracker.update Tracker.update_batch Tracker.reset Predictor.update Predictor.velocities "
    "Predictor.predict Predictor.forecast Tells.update open_depth read_tracks smooth_offline",
    "export": "About Outputs.add Outputs.written SavedTracks open_writer osc.OscSender.write",
    "floor": "Floor find_floor",
    "kinematics": "PARENTS REST_POSE as_kinect joint_angles local_orientations orientations",
    "sources": "ClipWriter find_clips read_joint_labels read_people_counts labels.read_part_labels",
    "recording": "camera close count duration fps frames kind live owns",
    "frame": "camera depth index time",
    "scene": "bodies body_index draw floor frame part_probabilities parts proposals",
    "scene.floor": "height normal pitch roll rotation to_camera to_world",
    "body": "confidence forecast id orientations positions predict seen velocities",
    "forecast": "contains covariances positions sample",
    "kinect": "confidence derived joints orientations positions seen",
    "track": "about.ahead about.details about.fps confidence floors frames joint positions "
    "predicted seen space times velocities",
}
RELEASED_KEYWORDS = {
    bonecast.Camera: "width height fx fy cx cy",
    bonecast.DepthFrame: "depth camera time",
    bonecast.Predictor.update: "positions time",
    bonecast.Tracker: "preset near far zone max_people threads model refine smoothing predictor "
    "device",
    bonecast.open_depth: "camera depth_scale topic mirror rotate start end rate serial resolution "
    "reconnect",
    bonecast.read_tracks: "space",
    export.About: "fps",
    export.open_writer: "about",
    sources.ClipWriter: "fps",
    sources.Recording.frames: "position seconds",
    OscSender: "ahead",
}


def test_the_documented_modules_are_those_that_list_their_names():
    listing = [name for name, text in SOURCES.items() if re.search("^__all__", text, re.M)]
    assert sorted(PUBLIC) == sorted(name.removesuffix(".__init__") for name in listing)
    for module in map(import_module, PUBLIC):
        assert [name for name in module.__all__ if not hasattr(module, name)] == []


def test_docs_and_examples_import_only_public_names():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.py")]
    text = "\n".join(page.read_text("utf-8") for page in pages)
    imports = re.findall(r"^from (bonecast[\w.]*) import (.*)", text, re.M)
    assert imports
    for module, names in imports:
        assert module in PUBLIC
        for name in names.split(", "):
            assert name in import_module(module).__all__ or f"{module}.{name}" in PUBLIC


def test_the_names_of_0_2_0_are_there():
    with bonecast.open_depth(DEMO) as recording:
        scene = bonecast.Tracker().update(frame := next(iter(recording)))
    body = scene.bodies[0]
    things = {
        **{"bonecast": bonecast, "export": export, "floor": floor, "kinematics": kinematics},
        **{"sources": sources, "recording": recording, "frame": frame, "scene": scene},
        **{"scene.floor": scene.floor, "body": body, "forecast": body.forecast(0.2)},
        "kinect": kinematics.as_kinect(body, "azure"),
        "track": bonecast.read_tracks(ROOT / "tests/released/tracks.jsonl")[0],
    }
    for owner, names in RELEASED_NAMES.items():
        for name in names.split():
            assert reduce(getattr, name.split("."), things[owner]) is not None, (owner, name)


@pytest.mark.parametrize("function", RELEASED_KEYWORDS, ids=lambda function: function.__qualname__)
def test_the_keywords_of_0_2_0_are_there(function):
    assert set(RELEASED_KEYWORDS[function].split()) <= set(inspect.signature(function).parameters)


def test_every_library_that_the_core_imports_is_a_dependency():
    """The tests' own environment has many more, so no other test would notice."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = {re.match(r"[\w.-]+", line)[0] for line in project["dependencies"]} | {"llvmlite"}
    of_extras = {"anny", "cuda", "dask", "distributed", "onnx", "onnxscript", "torch", "xarray"}
    of_some_pythons = {"backports", "compression"}
    imported = set()
    for node in (node for text in SOURCES.values() for node in ast.walk(ast.parse(text))):
        if isinstance(node, ast.Import):
            imported |= {alias.name.split(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add(node.module.split(".")[0])
    libraries = imported - sys.stdlib_module_names - of_extras - of_some_pythons - {"bonecast"}
    providers = packages_distributions()
    assert "numpy" in libraries
    assert [
        name for name in libraries if declared.isdisjoint(map(str.lower, providers[name]))
    ] == []
