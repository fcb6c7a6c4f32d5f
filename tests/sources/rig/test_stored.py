import shutil

import numpy as np
import pytest

from bonecast import BonecastError, DepthFrame, Rig
from bonecast.scene.camera import Camera
from bonecast.scene.scene import View
from bonecast.sources import ClipWriter
from bonecast.sources.rig.file import RigCamera

TINY = Camera(width=8, height=6, fx=8, fy=8, cx=3.5, cy=2.5)


@pytest.fixture
def rig_of(tmp_path):
    """From each camera's (times, fps, time offset)."""

    def make(*clips):
        cameras = []
        for n, (times, fps, offset) in enumerate(clips):
            with ClipWriter(tmp_path / f"clip{n}", fps=fps) as writer:
                for time in times:
                    writer.write(DepthFrame(np.full((6, 8), 2000), TINY, float(time)))
            cameras.append(RigCamera(str(tmp_path / f"clip{n}"), time_offset=offset))
        return Rig([np.eye(4)] * len(clips), cameras)

    return make


def numbers(moments):
    return [[frame and frame.index for frame in moment] for moment in moments]


def test_each_frame_is_in_one_moment_of_the_fastest_camera(rig_of):
    slow, fast = (np.arange(3) / 15 + 0.04, 15, 0), (100 + np.arange(5) / 30, 30, -100)
    with rig_of(slow, fast).open() as recording:
        moments = list(recording)
        assert numbers(moments) == [[None, 0], [0, 1], [None, 2], [1, 3], [None, 4], [2, None]]
        assert moments[1][1].time == pytest.approx(1 / 30)
        assert (recording.fps, recording.duration) == (30, pytest.approx(0.04 + 2 / 15))
        assert numbers(recording.frames(seconds=0.1)) == numbers(moments[3:])


def test_jitter_half_way_between_frames_makes_no_moments_of_its_own(rig_of):
    times = np.arange(30) / 30
    jittered = times + 1 / 60 + np.random.default_rng(0).normal(0, 0.001, 30)
    with rig_of((times, 30, 0), (jittered, 30, 0)).open() as recording:
        assert all(first for first, _ in list(recording)[:30])


def test_start_and_end_count_from_the_earliest_frame(rig_of):
    rig = rig_of((np.arange(9) / 10, 10, 0), (np.arange(9) / 10, 10, -0.2))
    with rig.open(start=0.3, end=0.5) as recording:
        assert numbers(recording) == [[1, 3], [2, 4]]
    with pytest.raises(BonecastError, match="last is at 1 s"):
        rig.open(start=2)


def test_pairing_follows_the_drift_that_the_tracker_finds(rig_of):
    with rig_of(*[(np.arange(4) / 30, 30, 0)] * 2).open() as recording:
        first = next(moments := iter(recording))
        recording.follow([View(f, np.eye(4), f.time + n / 30) for n, f in enumerate(first)])
        assert numbers(moments) == [[1, None], [2, 1], [3, 2], [None, 3]]


def test_without_movement_unrelated_clocks_start_at_once_with_a_warning(rig_of, caplog):
    times = np.arange(3) / 30
    rig = rig_of((times, 30, None), (times + 50, 30, None), (times + 1 / 30, 30, None))
    with rig.open() as recording:
        assert numbers(recording)[1] == [1, 1, 0]
    assert "clip1 shares too little movement" in caplog.messages[0]


def test_a_time_offset_holds_only_for_its_own_source(rig_of, tmp_path):
    rig = rig_of(*[([0, 0.1], 10, 5), ([0, 0.1], 10, 7)])
    sources = [camera.source for camera in rig.cameras]
    take = [shutil.copytree(source, tmp_path / f"take{n}") for n, source in enumerate(sources)]
    with rig.open(sources) as same, rig.open(take) as other:
        assert (same.offsets, other.offsets) == ([5, 7], [0, 0])


def test_the_rigs_own_sources_may_come_in_any_order(rig_of):
    rig = rig_of(*[([0, 0.1], 10, 5), ([0, 0.1], 10, 7)])
    with rig.open([f"{camera.source}/" for camera in rig.cameras[::-1]]) as recording:
        assert [each.path.name for each in recording.recordings] == ["clip0", "clip1"]
        assert recording.offsets == [5, 7]


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        (["clip0"], "has 2 cameras; give a source for each"),
        (["clip0", "clip0"], "in the rig twice"),
        (["clip0", "./clip1/../clip0"], "in the rig twice"),
        (["oak", "oak:"], "like oak:SERIAL"),
        (["clip0", "oak"], "both live cameras and recordings"),
        (["clip0", "clip1"], "clip1 holds unrelated stills"),
        (["clip0", "gone"], "gone does not exist"),
        (None, "camera 0 of the rig names no source"),
    ],
)
def test_wrong_sources_are_explained(rig_of, tmp_path, monkeypatch, sources, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BonecastError, match=message):
        Rig(rig_of(([0, 0.1], 10, 0), ([0, 1], 0, 0)).poses).open(sources)
