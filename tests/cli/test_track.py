"""The command's own logic, around a fake tracker."""

import hashlib
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from bonecast.cli import main
from bonecast.export import read_tracks
from bonecast.scene.motion import SMOOTHING
from bonecast.scene.scene import Scene
from bonecast.sources import Recording

INTERRUPT = 6666


@pytest.fixture
def calls(monkeypatch, random_body):
    """What is asked of a tracker that finds one body per metre of depth."""
    calls = []

    class Tracker:
        def __init__(self, **options):
            calls.append(options)

        def warm_up(self):
            pass

        def carried_back(self, scenes):
            return scenes

        def reset(self):
            calls.append("reset")

        def update(self, frame, lap):
            calls.append(frame.index)
            depth = frame.millimetres[0, 0]
            if depth == INTERRUPT:
                raise KeyboardInterrupt
            bodies = [random_body(id) for id in range(depth // 1000)]
            return Scene(bodies=bodies, time=frame.time, index=frame.index)

    module = SimpleNamespace(Tracker=Tracker, expect_tracking=lambda: None)
    monkeypatch.setitem(sys.modules, "bonecast.tracking.tracker", module)
    return calls


@pytest.fixture
def track(calls, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def track(arguments):
        with pytest.raises(SystemExit) as caught:
            main(["track", *arguments.split()])
        return caught.value.code, *capsys.readouterr()

    return track


def test_a_clip_becomes_a_file_and_a_summary(track, write_clip, calls):
    write_clip({0: 1000, 1: 0, 5: 2000})
    code, out, err = track("clip -o a.csv")
    assert (code, out, calls[1:]) == (0, "", ["reset", 0, 1, 5])
    assert "Tracked 3 frames" in err
    assert err.endswith("people in 2, up to 2 at once. Wrote a.csv\n")
    tracks = read_tracks("a.csv")
    assert (tracks[0].frames.tolist(), tracks[1].times.tolist()) == ([0, 5], [0.5])


@pytest.mark.parametrize(
    ("option", "name"), [("", "a.csv"), ("-o -", "a.jsonl"), ("-o - --format csv", "a.csv")]
)
def test_standard_output_gets_the_skeletons_alone(track, write_clip, option, name):
    write_clip({0: 1000})
    track(f"clip -o {name}")
    assert track(f"clip {option}")[:2] == (0, Path(name).read_text())


def test_json_lines_record_the_run_but_no_path(track, write_clip, tmp_path):
    clip = write_clip({3: 1000, 4: 0})
    Path("m").write_bytes(b"trees")
    out = track(f"{clip} -o - --model {tmp_path}/m --zone -inf,1,-2,2,0,3 --smooth off")[1]
    header, *frames = map(json.loads, out.splitlines())
    details = header["details"]
    assert details["model"] == {"name": "m", "sha256": hashlib.sha256(b"trees").hexdigest()}
    assert (details["source"], details["camera"]["width"], header["fps"]) == ("clip", 32, 10)
    assert (details["settings"]["zone"][:2], details["settings"]["smoothing"]) == ([None, 1], 0)
    assert [(frame["time"], len(frame["bodies"])) for frame in frames] == [(0.3, 1), (0.4, 0)]
    assert tmp_path.name not in out


def test_ahead_adds_predictions(track, write_clip):
    write_clip({0: 1000})
    track("clip -o a.csv --ahead 0.2")
    saved = read_tracks("a.csv")[0]
    assert saved.about.ahead == 0.2
    assert (saved.predicted == saved.positions).all()


@pytest.mark.parametrize(
    ("smooth", "seconds", "both_ways"),
    [("0.5", 0.5, False), ("off", 0, False), ("offline", 0, True), ("offline:1", 0, True)],
)
def test_smoothing_is_the_trackers_or_looks_both_ways(
    track, write_clip, calls, monkeypatch, smooth, seconds, both_ways
):
    smoothed = []
    monkeypatch.setattr(
        "bonecast.tracking.offline.smooth_offline", lambda scenes, s: smoothed.append(s) or scenes
    )
    write_clip({0: 1000})
    assert track(f"clip --smooth {smooth}")[0] == 0
    assert (calls[0]["smoothing"], bool(smoothed)) == (seconds, both_ways)


def test_ctrl_c_is_the_normal_end_of_a_camera(track, write_clip, monkeypatch):
    def as_camera(recording):
        recording.live, recording.count = True, None
        return recording

    monkeypatch.setattr(Recording, "__enter__", as_camera)
    write_clip({0: 1000, 1: 1000, 2: INTERRUPT})
    Path("a.csv").write_text("old")
    code, _, err = track("clip -o a.csv")
    assert (code, len(read_tracks("a.csv")[0])) == (0, 2)
    assert "Tracked 2 frames" in err


def test_world_space_without_a_floor_fails_and_names_the_fix(track, write_clip):
    write_clip({0: 1000})
    code, _, err = track("clip -o a.bvh")
    assert (code, Path("a.bvh").exists()) == (1, False)
    assert "height and pitch as --floor" in err
    assert track("clip -o a.bvh --floor 1.2,10")[2].endswith("Wrote a.bvh\n")


def test_stills_are_tracked_afresh(track, write_clip, calls):
    write_clip({2: 1000, 4: 1000}, fps=0)
    track("clip")
    assert calls[1:] == ["reset", 2, "reset", 4]


@pytest.mark.parametrize("asked", ["-o a.trc", "-o a.trc --output-rate 30", "--ahead 0.2"])
def test_stills_give_no_motion_and_the_advice_gives_its_true_speed(track, write_clip, asked):
    write_clip(dict.fromkeys(range(4), 1000), fps=0)
    code, out, err = track(f"clip --floor 1,0 {asked}")
    assert (code, out, Path("a.trc").exists()) == (1, "", False)
    assert err.endswith("as --rate\n")
    assert track("clip --floor 1,0 --rate 30 -o a.trc --output-rate 60")[0] == 0
    assert Path("a.trc").read_text().splitlines()[-1].split()[:2] == ["7", "0.100000"]


def test_options_reach_the_tracker(track, write_clip, calls):
    write_clip({0: 1000})
    track("clip --model m --near 1 --far 4 --zone -1,1,-2,2,0,3 --max-people 2 --threads 3")
    limits = {"near": 1, "far": 4, "zone": (-1, 1, -2, 2, 0, 3), "max_people": 2}
    defaults = {"preset": "default", "follow": True, "smoothing": SMOOTHING, "rig": None}
    assert calls[0] == {"model": Path("m"), "threads": 3, **defaults, **limits}


@pytest.mark.parametrize(("interrupted", "code"), [(True, 130), (False, 1)])
def test_a_failed_run_keeps_the_old_file_and_the_new_rows(track, write_clip, interrupted, code):
    clip = write_clip({0: 1000, 1: 1000, 2: INTERRUPT})
    if not interrupted:
        (clip / "depth/000002.png").write_bytes(b"damaged")
    Path("a.csv").write_text("old")
    status, _, err = track("clip -o a.csv")
    assert status == code
    assert err.endswith(". The rows so far are in a.partial.csv\n")
    assert Path("a.csv").read_text() == "old"
    assert read_tracks("a.partial.csv")[0].frames.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere[/x]", "nowhere[/x] does not exist"),
        ("clip -o missing/a.csv", "cannot write missing/a.csv"),
        ("clip -o clip/joints.csv", "part of the input"),
        ("clip -o clip/camera.json", "part of the input"),
        ("clip -o m --format csv --model m", "part of the input"),
        ("clip -o clip/times.csv", "part of the input"),
        ("clip -o a.bvh -o a.person-1.bvh", "for another person"),
        ("clip -o a.fbx", "tells no format"),
        ("clip --ahead 200", "give seconds"),
        ("clip --smooth lots", "off, offline"),
        ("clip --osc 9000", "HOST:PORT"),
        ("clip --zone 1,2,3", "XMIN,XMAX"),
        ("clip --far 4000", "give metres"),
    ],
)
def test_bad_arguments_get_one_line_before_any_work(track, write_clip, calls, arguments, message):
    write_clip({0: 1000})
    Path("m").touch()
    code, out, err = track(arguments)
    assert (code, out, calls, err.count("\n")) == (1, "", [], 1)
    assert message in err


def test_time_that_runs_backwards_is_named(calls, write_clip, capsys):
    clip = write_clip({0: 1000, 1: 1000, 2: 1000})
    (clip / "times.csv").write_text("frame,time\n0,0\n1,0.2\n2,0.1\n")
    with pytest.raises(SystemExit):
        main(["track", str(clip)])
    assert "clip: time runs backwards at frame 2" in capsys.readouterr().err
