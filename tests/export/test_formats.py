"""BVH, TRC, C3D and Azure Kinect's JSON, each read back by code that is not ours."""

import json
import os
import tracemalloc
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import c3d
import ezc3d
import numpy as np
import pybvh
import pytest
import trc

import bonecast
from bonecast import JOINTS, BonecastError
from bonecast.export import About, open_writer
from bonecast.export.formats.c3d import C3dEncoder
from bonecast.export.resample import Resampler
from bonecast.export.writer import WriteOptions
from bonecast.kinematics import REST_POSE
from tests.helpers.poses import (
    AT,
    FLOOR,
    LEFT_HAND_UP,
    SPOT,
    X,
    Y,
    filmed,
    matrix,
    pose,
    posed,
    random_pose,
)

BVH_NAMES = ["Hips", "Spine", "Spine1", "Head"] + [
    side + name
    for side in ("Left", "Right")
    for name in ("Arm", "ForeArm", "Hand", "FingerBase", "UpLeg", "Leg", "Foot", "ToeBase")
]


def read_bvh(path):
    bvh = pybvh.read_bvh_file(path)
    columns = [bvh.joint_names.index(name) for name in BVH_NAMES]
    return bvh.joint_positions()[:, columns] / 100, 1 / bvh.frame_time


def read_trc(path):
    table = trc.TRCData()
    table.load(path)
    assert (tuple(table["Markers"]), table["Units"]) == (JOINTS, "m")
    assert table["Frame#"] == list(range(1, table["NumFrames"] + 1))
    np.testing.assert_allclose(np.diff(table["Time"]), 1 / table["DataRate"], atol=2e-6)
    return np.stack([table[joint] for joint in JOINTS], axis=1), table["DataRate"]


def read_c3d(path):
    file = ezc3d.c3d(str(path))
    point = file["parameters"]["POINT"]
    assert (tuple(point["LABELS"]["value"]), point["UNITS"]["value"]) == (JOINTS, ["mm"])
    return file["data"]["points"][:3].T / 1000, point["RATE"]["value"][0]


def read_azure(path):
    frames = json.loads(Path(path).read_text())["frames"]
    return [frame["bodies"][0]["joint_positions"] for frame in frames], None


READERS = {"bvh": read_bvh, "trc": read_trc, "c3d": read_c3d}
per_person = pytest.mark.parametrize("kind", READERS)


@pytest.fixture(autouse=True)
def _in_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def write(path, frames, **options):
    with open_writer(path, **options) as writer:
        for frame in frames:
            writer.add(frame)
    return writer.written()


@per_person
def test_poses_come_back_on_the_floor_with_left_on_the_left(kind):
    poses = [LEFT_HAND_UP, *(random_pose(seed, 150) for seed in range(20))]
    frames = (filmed(index, {0: pose}, fps=2) for index, pose in enumerate(poses))
    write(f"a.{kind}", frames, output_rate=2)
    positions, fps = READERS[kind](f"a.{kind}")
    assert fps == pytest.approx(2)
    np.testing.assert_allclose(positions, poses + SPOT, atol=0.003 if kind == "bvh" else 1e-5)
    assert positions[0, AT["left_hand"], 1] > 1.8 > 0.9 > positions[0, AT["right_hand"], 1]


def test_bvh_has_the_bodys_own_rotations():
    turns = np.tile([1.0, 0, 0, 0], (20, 1))
    turns[AT["head"]] = np.cos(0.25), 0, np.sin(0.25), 0  # which no position shows
    body = replace(pose(REST_POSE), fitted_orientations=turns)
    write("a.bvh", [filmed(0, {}).replace(bodies=[body], space="world")])
    angles = np.array(Path("a.bvh").read_text().splitlines()[-1].split()[3:], float)
    assert angles[angles != 0] == pytest.approx([np.degrees(0.5)], abs=1e-3)


@per_person
def test_uneven_frames_are_resampled(kind):
    times = 1.7e9 + np.array([0, 0.03, 0.075, 0.09, 0.14, 0.2])
    frames = [
        filmed(index, {0: REST_POSE + X * (time - times[0])}).replace(time=time)
        for index, time in enumerate(times)
    ]
    write(f"a.{kind}", frames, output_rate=50)
    positions, fps = READERS[kind](f"a.{kind}")
    assert fps == pytest.approx(50)
    np.testing.assert_allclose(positions[:, 0, 0] - SPOT[0], np.arange(11) / 50, atol=1e-4)


@per_person
def test_a_dropped_frame_is_bridged_and_a_gap_follows_the_formats_rule(kind):
    write(f"a.{kind}", (filmed(n, {0: REST_POSE + X * n}) for n in (0, 2, 12)))
    along = READERS[kind](f"a.{kind}")[0][:, 0, 0] - SPOT[0]
    gap = 2 if kind == "bvh" else np.nan
    np.testing.assert_allclose(along, [0, 1, 2, *[gap] * 9, 12], atol=1e-4)


@per_person
def test_a_missing_joint_is_marked_or_held(kind):
    handless = LEFT_HAND_UP.copy()
    handless[AT["left_hand"]] = np.nan
    write(f"a.{kind}", [filmed(0, {0: LEFT_HAND_UP}), filmed(1, {0: handless})])
    expected = LEFT_HAND_UP if kind == "bvh" else handless
    np.testing.assert_allclose(READERS[kind](f"a.{kind}")[0][1], expected + SPOT, atol=0.003)


@pytest.mark.parametrize("later", [-1, 1e9])
def test_time_that_jumps_is_refused(later):
    resampler = Resampler(0, 30)
    list(resampler.ticks(0, 0, REST_POSE))
    with pytest.raises(BonecastError, match="time jumps"):
        next(resampler.ticks(1, later, REST_POSE))


@per_person
def test_each_person_gets_a_file_and_may_come_back(kind):
    people = [
        {},
        {5: REST_POSE},
        {5: REST_POSE, 7: LEFT_HAND_UP},
        {7: LEFT_HAND_UP},
        {5: REST_POSE},
    ]
    names = write(f"a.{kind}", (filmed(n, poses, fps=30) for n, poses in enumerate(people)))
    assert names[:2] == [f"a.{kind} (from 0.03 s)", f"a.person-7.{kind} (from 0.07 s)"]
    for name, expected in (("a", [REST_POSE] * 4), ("a.person-7", [LEFT_HAND_UP] * 2)):
        np.testing.assert_allclose(READERS[kind](f"{name}.{kind}")[0], expected + SPOT, atol=0.003)


@per_person
def test_nobody_gives_no_file(kind):
    assert write(f"a.{kind}", [filmed(0, {})]) == write(f"a.{kind}", []) == []
    assert not any(Path().iterdir())


@contextmanager
def limited(name, most):
    resource = pytest.importorskip("resource")
    limit = getattr(resource, name)
    before = resource.getrlimit(limit)
    resource.setrlimit(limit, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(limit, before)


@pytest.mark.parametrize("kind", [*READERS, "json", "csv", "jsonl"])
@pytest.mark.parametrize("failure", ["full disk", "Ctrl-C"])
def test_a_failure_leaves_a_valid_file_of_everything_so_far(kind, failure):
    Path(f"a.{kind}").write_text("old")
    done = 0
    with (
        pytest.raises(BonecastError if failure == "full disk" else KeyboardInterrupt) as caught,
        limited("RLIMIT_FSIZE", 20_000),
        open_writer(f"a.{kind}") as writer,
    ):
        while failure == "full disk" or done < 3:
            writer.add(filmed(done, {0: LEFT_HAND_UP}))
            done += 1
        raise KeyboardInterrupt
    assert caught.value.__notes__ == [f"The rows so far are in a.partial.{kind}"]
    read = (READERS | {"json": read_azure}).get(kind, bonecast.read_tracks)
    kept = len(read(f"a.partial.{kind}")[0])
    if failure == "full disk" and kind in READERS:  # these learn of it some frames later
        assert 3 <= kept <= done and Path(f"a.partial.{kind}").stat().st_size > 19_000
    else:
        assert kept == done >= 3
    assert Path(f"a.{kind}").read_text() == "old"


def test_a_crowd_does_not_use_up_the_file_handles():
    with limited("RLIMIT_NOFILE", 200):
        assert len(write("a.trc", (filmed(n, {n: REST_POSE}) for n in range(250)))) == 250


@pytest.mark.parametrize("kind", [*READERS, "json", "csv", "jsonl"])
def test_memory_does_not_grow(kind, monkeypatch):
    monkeypatch.setattr("bonecast.export.per_person._MOST_WAITING", 10)
    frame, held = filmed(0, {0: LEFT_HAND_UP}), []
    with open_writer(f"a.{kind}") as writer:
        writer.add(frame)
        tracemalloc.start()
        for index in range(1, 601):
            writer.add(frame.replace(index=index, time=index / 30))
            if index % 300 == 0:
                held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    assert held[1] - held[0] < 300 * 200  # a pose alone has 480 bytes


def test_bvh_angles_do_not_jump_as_somebody_spins_and_tumbles():
    turns = [matrix(Y, 10 * n) for n in range(37)]
    turns += [matrix(X, 7 * n) for n in range(52)]
    write("a.bvh", (filmed(n, {0: posed(pelvis=turn)}) for n, turn in enumerate(turns)))
    rows = Path("a.bvh").read_text().partition("Frame Time")[2].splitlines()[1:]
    assert np.abs(np.diff(np.loadtxt(rows)[:, 3:], axis=0)).max() < 10.1


def test_bvh_bone_lengths_are_the_medians():
    write("a.bvh", (filmed(n, {0: REST_POSE * size}) for n, size in enumerate((2, 1, 1, 1, 0.9))))
    heights = np.ptp(read_bvh("a.bvh")[0][..., 1], axis=1)
    np.testing.assert_allclose(heights, np.ptp(REST_POSE[:, 1]), atol=0.004)


@pytest.mark.parametrize("clip", ["utd/a10_s2_t1", "eval/a_0454"])
def test_bvh_keeps_within_2_cm_of_a_real_clip(real_data, clip):
    tracker, ours = bonecast.Tracker(), {}
    with open_writer("a.bvh", space="camera") as writer:
        for frame in bonecast.open_depth(real_data / "depth" / clip, end=5):
            bodies = [body for body in tracker.update(frame).bodies if body.id == 0]
            writer.write(frame.index, frame.time, bodies)
            if bodies:
                ours[frame.index] = bodies[0].positions
    theirs = read_bvh("a.bvh")[0][np.array([*ours]) - min(ours)]
    median = np.median(np.linalg.norm(theirs - [*ours.values()], axis=2))
    print(f"{clip}: BVH joints lie a median of {100 * median:.2f} cm from ours")
    assert len(ours) > 50
    assert median < 0.02


@pytest.mark.filterwarnings("ignore:No analog data", "ignore:missing parameter ANALOG")
def test_c3d_counts_more_frames_than_its_header_can():
    encoder, count = C3dEncoder(WriteOptions()), 70_001
    rows = encoder.rows(1, np.zeros(1), LEFT_HAND_UP[None])[0] * count
    Path("a.c3d").write_bytes(encoder.head(count) + rows + encoder.tail(count))
    with Path("a.c3d").open("rb") as file:
        reader = c3d.Reader(file)
        assert reader.frame_count == count
        np.testing.assert_allclose(
            next(reader.read_frames())[1][:, :3], LEFT_HAND_UP * 1000, atol=0.01
        )


def test_azure_json_has_the_samples_layout():
    broken = np.where(np.arange(20)[:, None] == 3, np.nan, REST_POSE)
    frames = [filmed(2, {}), filmed(3, {0: LEFT_HAND_UP, 1: broken}).in_space("world")]
    write("a.json", frames, space="world", about=About(details={"source": 'a "b".mkv'}))
    document = json.loads(Path("a.json").read_text())
    assert [*document] == ["k4abt_sdk_version", "source_file", "joint_names", "bone_list", "frames"]
    names, bones = document["joint_names"], document["bone_list"]
    assert (document["source_file"], len(names), len(bones)) == ('a "b".mkv', 32, 31)
    assert {name for bone in bones for name in bone} == set(names)
    empty, frame = document["frames"]
    assert empty == {"timestamp_usec": 66667, "frame_id": 2, "num_bodies": 0, "bodies": []}
    (body,) = frame["bodies"]
    assert (frame["num_bodies"], body["body_id"]) == (1, 1)
    hand = FLOOR.to_camera(LEFT_HAND_UP + SPOT)[AT["left_hand"]]
    np.testing.assert_allclose(body["joint_positions"][8], hand * 1000, atol=0.001)
    np.testing.assert_allclose(np.linalg.norm(body["joint_orientations"], axis=1), [1] * 32, 1e-5)


def test_azure_json_is_whole_when_empty_and_on_standard_output(capsys):
    write("a.json", [])
    assert json.loads(Path("a.json").read_text())["frames"] == []
    write(None, [filmed(0, {}), filmed(1, {})], format="azure")
    assert len(json.loads(capsys.readouterr().out)["frames"]) == 2


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")
def test_a_pipe_cannot_take_a_file_with_a_counted_header():
    os.mkfifo("a.bvh")
    with pytest.raises(BonecastError, match="plain file"):
        open_writer("a.bvh")
