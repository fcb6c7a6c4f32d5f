"""The examples, and the command itself, on the bundled clip with the real tracker."""

import re
import runpy
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest

import bonecast

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
PRINTS = {
    "01": r"The camera is 1\.2\d m up and looks down by 5 degrees\nPerson 0 raised .* [12]\.\d\d m",
    "02": r"Person 1, right_knee: \d+ to \d+ degrees",
    "03": r"example\.bvh, example\.person-1\.bvh.*example\.trc",
    "04": r"had a hand up in [1-9]\d* frames",
    "05": r"Left hand at .*, -[23]\.\d\d with confidence",
    "06": r"Wrote example\.png: a hand moves at \d+\.\d m/s",
    "07": r"person 0, enter[\s\S]*zone_enter ceiling[\s\S]*at the end: \[\d\]",
    "08": r"Camera 1: placed within \d\.\d cm\nWrote .*: 2 people in 2 views",
    "09": r"Person 1 ends at \S+, \S+, [23]\.\d\d",
    "10": r"Learned a gesture[\s\S]*% through it[\s\S]*person \d did it",
    "11": r"shoots left: called left.*\n.*shoots right: called right.*\n.*jogs: no call",
    "12": r"90 messages on /humans/bodies/tracked",
    "13": r"ends at 0.00, 0.00, 0.00\nPerson 0 might have come within \d\.\d m",
    "14": r"example-cutout\.png\nPerson \d has their head at column \d+, row \d+",
}


def test_every_example_is_checked():
    assert [example.name[:2] for example in EXAMPLES] == list(PRINTS)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs(example, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert re.search(PRINTS[example.name[:2]], capsys.readouterr().out)


def test_converting_markers_does_not_wait_for_numba(tmp_path):
    program = (
        "import atexit, sys; from bonecast.cli import main; "
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    tracks = Path(__file__).parent / "released" / "tracks.csv"
    command = [sys.executable, "-c", program, "convert", str(tracks), "-o", str(tmp_path / "a.mot")]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "bonecast.export.formats.mot" in modules and "numba" not in modules


def test_tracking_to_csv_imports_no_other_format(tmp_path):
    program = (
        "import atexit, sys; from bonecast.cli import main; "
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    demo, output = files("bonecast") / "data" / "demo", tmp_path / "a.csv"
    command = [sys.executable, "-c", program, "track", str(demo), "--end", "0.1", "-o", str(output)]
    modules = set(
        subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    )
    assert "bonecast.export.formats.csv" in modules
    others = ("bvh", "trc", "c3d", "azure", "jsonl")
    assert not modules & {"pythonosc", *(f"bonecast.export.formats.{name}" for name in others)}


def test_a_tracker_keeps_the_floor_until_it_is_reset():
    frame = next(iter(bonecast.open_depth(str(files("bonecast") / "data" / "demo"))))
    covered = bonecast.DepthFrame(0 * frame.depth, frame.camera, time=5)
    tracker = bonecast.Tracker()
    floor = tracker.update(frame).floor
    assert (floor.height, floor.pitch) == (pytest.approx(1.25, abs=0.01), pytest.approx(5, abs=0.2))
    assert tracker.update(covered).floor == floor
    tracker.reset()
    assert tracker.update(covered).floor is None
