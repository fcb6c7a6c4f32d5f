import ast
import json
import subprocess
import sys
from pathlib import Path

import bonecast
from bonecast.jit import kernel
from bonecast.jit.cache import KernelCache

PACKAGE = Path(bonecast.__file__).parent

# Prints the kernels that warming up made ready, and any that real use then had to add.
PROGRAM = """
import gc, json, sys
import bonecast
from bonecast.cli import app
from bonecast.jit.compiler import Kernel
from bonecast.cli.options import DEMO

def run(*arguments):
    app(list(map(str, arguments)), standalone_mode=False)

def ready():
    kernels = (found for found in gc.get_objects() if type(found) is Kernel)
    return {(kernel.__name__, str(types)) for kernel in kernels for types in kernel.overloads}

run("warm-up")
warmed = ready()
clip = (DEMO, "--end", 0.5)
run("track", *clip, "--ahead", 0.2, "--space", "world", "-o", "a.csv", "-o", "a.bvh")
run("track", *clip, "--smooth", "offline", "--preset", "fast", "--threads", 2, "-o", "b.jsonl")
tracker = bonecast.Tracker(refine=False)
for frame in bonecast.open_depth(DEMO, end=0.1, mirror=True):
    depth = (frame.depth / 1000).astype("f").T.copy().T
    scene = tracker.update(bonecast.DepthFrame(depth, frame.camera, time=frame.index))
    scene.part_probabilities, scene.bodies[0].predict(1), scene.bodies[0].orientations
print(json.dumps([[name for name, _ in warmed], sorted(ready() - warmed)]))
"""


def called_from_python():
    """The names of the kernels that plain functions call, apart from training and the GPU."""
    kernels, called = set(), set()
    for path in PACKAGE.rglob("*.py"):
        if {"train", "cuda"} & set(path.relative_to(PACKAGE).parts):
            continue
        for function in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if not isinstance(function, ast.FunctionDef):
                continue
            if {"kernel", "inline"} & set(map(ast.unparse, function.decorator_list)):
                kernels.add((path.stem, function.name))
                continue
            calls = [n for n in ast.walk(function) if isinstance(n, ast.Call)]
            names = [ast.unparse(n.func) for n in calls]
            names += [ast.unparse(n.args[0]) for n in calls if ast.unparse(n.func) == "partial"]
            called |= {(path, name) for name in names}
    return {
        name
        for module, name in kernels
        for path, call in called
        if call == f"{module}.{name}"
        or (call == name and (path.stem == module or f"{module} import" in path.read_text("utf-8")))
    }


def test_no_kernel_compiles_after_the_command(tmp_path):
    run = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    warmed, late = json.loads(run.stdout.splitlines()[-1])
    assert not late
    wanted = called_from_python()
    assert {"refine_candidates", "polish"} < wanted and "follow" in warmed
    missing = sorted(wanted - set(warmed))
    assert not missing, f"call {missing} in warm_up.py"


def test_the_command_fails_if_it_can_keep_nothing(command, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BONECAST_CACHE", str(tmp_path / "file"))
    monkeypatch.setattr(KernelCache, "has_lost_any", False)
    monkeypatch.setattr(bonecast.Tracker, "warm_up", kernel(lambda: 0))
    result = command("warm-up")
    assert result.code == 1 and "BONECAST_CACHE" in result.err
