import json

import pytest

from bonecast import JOINTS
from bonecast.cli import main
from bonecast.sources import ClipWriter
from tests.helpers.demo_clip import DEMO, demo_frame


@pytest.fixture
def run(capsys):
    def run(*args):
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        return stop.value.code, *capsys.readouterr()

    return run


def test_a_synthetic_clip_gets_joint_and_part_figures(run):
    code, table, _ = run("evaluate", DEMO, "--step", 15)
    figures = json.loads(run("evaluate", DEMO, "--step", 15, "--json")[1])
    assert code == 0 and "Joint mAP at 10 cm" in table and "left_forearm" in table
    assert figures["frames"] == 6 and len(figures["parts"]) == 31 and "hota" not in figures


def test_video_gets_figures_of_ids_and_any_distance_gets_a_share(run):
    options = ("evaluate", DEMO, "--step", 15, "--video", "--within", 2.5, "--within", 100)
    table, figures = run(*options)[1], json.loads(run(*options, "--json")[1])
    assert "HOTA" in table and "Joints within 2.5 cm" in table and "rms_degrees" in table
    assert figures["frames"] == 6 and figures["idf1"] == 1
    assert 0 < figures["within_2.5cm"] < figures["within_10cm"] <= figures["within_100cm"] == 1
    code, _, error = run("evaluate", DEMO, "--within", "nan")
    assert code == 1 and "give centimetres" in error


def test_2d_labels_alone_are_enough(run, tmp_path):
    frame, truth = demo_frame()
    with ClipWriter(tmp_path / "clip", fps=0) as clip:
        clip.write(frame)
    pixels = frame.camera.project(truth[0]).round(1)
    rows = [f"0,3,{name},{u},{v}" for name, (u, v) in zip(JOINTS, pixels, strict=True)]
    (tmp_path / "clip/joints2d.csv").write_text(
        "\n".join(["frame,person,joint,u,v", "0,3,nose,1,1", *rows])
    )
    figures = json.loads(run("evaluate", tmp_path / "clip", "--json")[1])
    assert figures["2d_within_10cm"] > 0.9 and "ghosts_per_frame" not in figures


def test_a_clip_without_labels_is_refused(run, write_clip):
    code, _, error = run("evaluate", write_clip({0: 2000}))
    assert code == 1 and "no labelled frames" in error


def test_bench_times_every_stage(run):
    figures = json.loads(run("bench", "--frames", 30, "--json")[1])
    assert {"resample", "fine forest", "skeletons", "total"} < set(figures["stages"])
    assert figures["bodies"] == 2


def test_synth_never_writes_over_a_folder(run, write_clip):
    code, _, error = run("synth", "--mocap", DEMO, "-o", write_clip({0: 2000}))
    assert code == 1 and "not an empty folder" in error
