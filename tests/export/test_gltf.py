"""`.glb` files, as an independent player shows them and as Khronos's validator judges them."""

import json
import shutil
import subprocess
import tracemalloc
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from bonecast import BonecastError, read_tracks
from bonecast.export import About, open_writer, spooled
from bonecast.export.gltf import writer as glb_writer
from bonecast.kinematics import REST_POSE
from bonecast.kinematics.body_model import SHAPE_COUNT
from tests.export.test_formats import limited
from tests.helpers.gltf_player import Player
from tests.helpers.poses import AT, LEFT_HAND_UP, SPOT, X, Y, filmed, matrix, random_pose

JOINT_OF = {"Hips": "pelvis", "Chest": "chest", "Neck": "neck"} | {
    side.title() + bone: f"{side}_{joint}"
    for side in ("left", "right")
    for bone, joint in [("UpperArm", "shoulder"), ("Hand", "wrist"), ("Toes", "foot")]
}
VALIDATE = """
require("gltf-validator")
    .validateBytes(new Uint8Array(require("fs").readFileSync(process.argv[1])))
    .then((report) => console.log(JSON.stringify(report)));
"""


@pytest.fixture(autouse=True)
def _in_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def write(frames, path="a.glb", **options):
    with open_writer(path, **options) as writer:
        for frame in frames:
            writer.add(frame)
    return Player(path) if writer.written() else None


def visitors():
    """Person 3 throughout, and a child who comes, goes and comes again."""
    for n in range(40):
        child = {8: 0.6 * REST_POSE + X} if 10 <= n < 20 or 30 <= n < 35 else {}
        yield filmed(n, {3: LEFT_HAND_UP @ matrix(Y, 10 * n).T + 0.2 * Y} | child)


def test_the_bones_follow_the_tracked_joints_through_whole_turns(monkeypatch):
    monkeypatch.setattr(spooled, "_CHUNK", 7)
    player = write(visitors())
    np.testing.assert_allclose(player.times, np.arange(40) / 30, atol=1e-6)
    for n in range(0, 40, 3):
        bones, wanted = player.bones(n / 30), LEFT_HAND_UP @ matrix(Y, 10 * n).T + 0.2 * Y + SPOT
        for bone, joint in JOINT_OF.items():
            np.testing.assert_allclose(bones[bone][:3, 3], wanted[AT[joint]], atol=1e-3)


def test_the_skin_stands_on_the_floor_and_raises_its_left_hand():
    skin = write([filmed(0, {0: LEFT_HAND_UP})]).skin(0) - SPOT
    assert skin[:, 1].min() == pytest.approx(0, abs=0.01)
    top = skin[skin[:, 1].argmax()]
    assert top[0] > 0.2 and top[1] > 1.9
    assert np.linalg.norm(skin[:, None] - LEFT_HAND_UP, axis=2).min(axis=1).max() < 0.25


def test_everybody_has_their_own_size_and_shows_only_while_present():
    player = write(visitors())
    assert player.people == ["Person 3", "Person 8"]
    heights = np.array([np.ptp(player.skin(n / 30, 1)[:, 1]) for n in range(40)])
    assert np.flatnonzero(heights).tolist() == [*range(10, 20), *range(30, 35)]
    assert heights.max() == pytest.approx(0.6 * 1.66, abs=0.02)
    assert np.ptp(player.skin(39 / 30)[:, 1]) > 1.6


def test_the_rate_is_the_outputs_and_the_cameras_axes_get_y_up():
    frames = [filmed(n, {0: REST_POSE}, floor=None) for n in range(7)]
    player = write(frames, space="camera", output_rate=10)
    np.testing.assert_allclose(player.times, [0, 0.1, 0.2], atol=1e-6)
    pelvis = frames[0].bodies[0].positions[0]
    np.testing.assert_allclose(player.bones(0)["Hips"][:3, 3], pelvis * (1, -1, -1), atol=1e-4)


def test_a_failed_run_keeps_its_frames_and_the_old_file():
    Path("a.glb").write_text("old")
    with pytest.raises(KeyboardInterrupt) as caught, open_writer("a.glb") as writer:
        writer.add(filmed(0, {0: REST_POSE}))
        raise KeyboardInterrupt
    assert caught.value.__notes__ == ["The rows so far are in a.partial.glb"]
    assert Path("a.glb").read_text() == "old"
    assert len(Player("a.partial.glb").times) == 1


def test_a_full_disk_leaves_the_frames_so_far():
    done = 0
    with (
        pytest.raises(BonecastError, match="free space") as caught,
        limited("RLIMIT_FSIZE", 130_000),
        open_writer("a.glb") as writer,
    ):
        while True:
            writer.add(filmed(done, {0: REST_POSE}))
            done += 1
    assert caught.value.__notes__ == ["The rows so far are in a.glb"]
    assert len(Player("a.glb").times) == done > 30
    assert [path.name for path in Path().iterdir()] == ["a.glb"]


def test_the_file_is_saved_on_the_way_in_case_the_process_is_killed(monkeypatch):
    write(visitors(), "plain.glb")
    monkeypatch.setattr(spooled, "_SHORTEST_PAUSE", -1)
    monkeypatch.setattr(spooled, "_SAVING_SHARE", -1)
    with open_writer("a.glb") as writer:
        for frame in visitors():
            writer.add(frame)
        shutil.copy("a.glb", "killed.glb")
    assert Player("killed.glb").people == ["Person 3", "Person 8"]
    assert len(Player("killed.glb").times) >= 34
    assert Path("a.glb").read_bytes() == Path("plain.glb").read_bytes()
    assert len(list(Path().iterdir())) == 3


def test_the_bounds_of_the_first_pose_hold_the_whole_walk():
    """They are what three.js culls by, also for somebody who is hidden at first."""
    player = write(filmed(n, {0: LEFT_HAND_UP + X * n / 5} if n > 3 else {}) for n in range(40))
    first = player.skin(0, drawn_only=False)
    for time in player.times[::7]:
        assert ((first.min(axis=0) < player.skin(time)) & (player.skin(time) < first.max(0))).all()


def test_nobody_gives_no_file_and_sets_an_old_one_aside():
    Path("a.glb").write_text("old")
    assert write([filmed(0, {})]) is None
    assert [path.name for path in Path().iterdir()] == ["a.glb.old"]


def test_a_full_file_says_so_and_is_kept(monkeypatch):
    monkeypatch.setattr(glb_writer, "MOST_BYTES", 101_000)
    with pytest.raises(BonecastError, match="is full"):
        write(visitors())
    assert len(Player("a.glb").times) == 3


def test_pipes_and_stills_are_refused():
    with pytest.raises(BonecastError, match="name a file"):
        open_writer(None, "glb")
    with pytest.raises(BonecastError, match="unrelated stills"):
        open_writer("a.glb", about=About(fps=0))


def test_memory_does_not_grow_with_length():
    def peak(seconds):
        tracemalloc.start()
        with open_writer("a.glb", output_rate=500) as writer:
            for n in range(seconds + 1):
                writer.add(filmed(n, {0: REST_POSE}, fps=1))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(0)
    assert peak(12) < peak(3) + 200_000  # the keyframes between them take 2.5 MB


def test_convert_picks_a_person_and_a_stretch_and_smooths(command):
    noise = np.random.default_rng(0).normal(0, 0.01, (40, 20, 3))
    with open_writer("a.jsonl") as writer:
        for n in range(40):
            writer.add(filmed(n, {1: REST_POSE + X, 2: LEFT_HAND_UP + noise[n]}))
    shakes = []
    for smooth in ("off", "offline"):
        options = "--person", 2, "--start", 0.5, "--end", 1.2, "--smooth", smooth
        assert command("convert", "a.jsonl", "-o", "a.glb", *options).code == 0
        player = Player("a.glb")
        assert (player.people, len(player.times)) == (["Person 2"], 21)
        hand = [player.bones(time)["LeftHand"][:3, 3] for time in player.times]
        shakes.append(np.abs(np.diff(hand, 2, axis=0)).mean())
    assert shakes[1] < shakes[0] / 3


@pytest.mark.parametrize("clip", ["utd/a27_s1_t1", "eval/a_0454"])
def test_glb_keeps_within_2_cm_of_a_real_clip(command, real_data, clip):
    options = "--end", 5, "--smooth", "offline", "--space", "world"
    ran = command("track", real_data / "depth" / clip, "-o", "a.glb", "-o", "a.csv", *options)
    assert ran.code == 0
    track, player = read_tracks("a.csv")[0], Player("a.glb")
    theirs = [player.bones(time) for time in player.times[::3]]
    distances = [
        np.linalg.norm([at[bone][:3, 3] for at in theirs] - track.joint(joint)[::3], axis=1)
        for bone, joint in JOINT_OF.items()
    ]
    median, most = np.median(distances), np.max(distances)
    print(f"{clip}: GLB joints lie {100 * median:.2f} cm from ours, at most {100 * most:.2f}")
    assert median < 0.02
    assert min(player.skin(time)[:, 1].min() for time in player.times[::10]) > -0.04


@pytest.mark.gltf
@pytest.mark.parametrize("case", ["visitors", "one frame", "wild", "holes", "a point", "demo"])
def test_khronos_validator_finds_nothing(command, case):
    holes = np.random.default_rng(0).random((20, 20, 1)) < 0.2
    frames = {
        "visitors": visitors(),
        "one frame": [filmed(0, {0: REST_POSE})],
        "wild": (filmed(n, {0: random_pose(n, 170)}) for n in range(20)),
        "holes": (filmed(n, {0: np.where(holes[n], np.nan, random_pose(n))}) for n in range(20)),
        "a point": (filmed(n, {0: REST_POSE * 0}) for n in range(3)),
    }
    if case == "demo":
        demo = Path(glb_writer.__file__).parents[2] / "data" / "demo"
        assert command("track", demo, "-o", "a.glb", "--smooth", "offline").code == 0
    else:
        write(frames[case], output_rate=50)
    done = subprocess.run(["node", "-e", VALIDATE, "a.glb"], capture_output=True, check=True)
    report = json.loads(done.stdout)
    assert report["issues"]["messages"] == []
    assert report["info"]["hasSkins"] and report["info"]["animationCount"] == 1


def test_the_figure_has_the_persons_own_build():
    depths = []
    for girth in (-2, 2):
        scene, shape = filmed(0, {0: REST_POSE}), girth * np.eye(SHAPE_COUNT)[4]
        body = replace(scene.bodies[0], figure=SimpleNamespace(shape=shape))
        skin = write([scene.replace(bodies=[body])]).skin(0) - SPOT
        depths.append(np.ptp(skin[abs(skin[:, 1] - 1.05) < 0.1, 2]))
    assert abs(depths[0] - depths[1]) > 0.03
