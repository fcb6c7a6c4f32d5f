import json

import numpy as np
import pytest

from bonecast import BonecastError, Tracker
from bonecast.detection.forest_output import run_forest
from tests.helpers.demo_clip import DEMO, demo_frame


def test_fast_finds_the_same_people_from_fewer_samples(monkeypatch):
    found = []
    monkeypatch.setattr(
        "bonecast.detection.detector.run_forest",
        lambda *given: found.append(run_forest(*given)) or found[-1],
    )
    frame, truth = demo_frame()
    _, fast = (Tracker(preset=name).update(frame) for name in ("default", "fast"))
    assert len(found[1].samples.points) < 0.7 * len(found[0].samples.points)
    errors = np.linalg.norm([body.positions for body in fast.bodies] - truth, axis=2)
    assert np.mean(errors < 0.1) > 0.8
    # Areas are in square metres, however many samples measure them.
    supports = [output.candidates.supports[:2].sum() for output in found]
    assert supports[1] == pytest.approx(supports[0], rel=0.25)


@pytest.mark.parametrize("name", ["quick", "", None, True, ["fast"]])
def test_an_unknown_preset_is_refused(name):
    with pytest.raises(BonecastError, match="one of default, fast, accurate"):
        Tracker(preset=name)


def test_track_uses_the_preset_and_records_it(command, tmp_path):
    saved = {}
    for name in ("default", "fast"):
        path = tmp_path / f"{name}.jsonl"
        assert command("track", DEMO, "--end", 0.1, "--preset", name, "-o", path).code == 0
        header, saved[name], *_ = map(json.loads, path.read_text().splitlines())
        assert header["details"]["settings"]["preset"] == name
    assert saved["default"] != saved["fast"]


def test_evaluate_uses_the_preset(command):
    default, fast = (
        json.loads(command("evaluate", DEMO, "--step", 45, "--preset", name, "--json").out)
        for name in ("default", "fast")
    )
    assert default["calibration"] != fast["calibration"]


@pytest.mark.parametrize("name", ["track", "view", "render", "bench", "evaluate"])
def test_commands_name_a_mistyped_preset(command, name, tmp_path):
    output = ("-o", tmp_path / "sheet.png") if name == "render" else ()
    result = command(name, DEMO, "--preset", "fats", *output)
    assert result.code == 1 and "the preset is 'fats'" in result.err
