"""Recording what is shown."""

from types import SimpleNamespace

import numpy as np

import bonecast
from bonecast.scene.scene import Scene, View
from bonecast.sources.rig.file import RigCamera, write_rig
from bonecast.viewer.recorder import Recorder


def test_a_rigs_frames_are_each_saved_once(write_clip, tmp_path):
    clips = [write_clip({n: 2000 + n for n in range(4)}, name=name) for name in "ab"]
    cameras = [RigCamera(str(clip), time_offset=0) for clip in clips]
    write_rig(tmp_path / "rig.json", [np.eye(4)] * 2, cameras)
    frames, recorder = list(bonecast.open_depth(clips[0])), Recorder()
    with bonecast.Rig.load(tmp_path / "rig.json").open() as rig:
        recorder.start(tmp_path, rig)
    for n in range(4):
        views = tuple(View(frame, np.eye(4), 0) for frame in (frames[n], frames[n // 2]))
        recorder.add(Scene(bodies=[], time=n, index=n, views=views))
    recorder.stop()
    folder = tmp_path / recorder.state["name"]
    assert [len(bonecast.open_depth(folder / f"camera-{n}")) for n in (0, 1)] == [4, 2]


def test_a_fault_ends_the_recording_and_keeps_its_frames(write_clip, tmp_path):
    (frame,) = bonecast.open_depth(write_clip({0: 2000}))
    (other,) = bonecast.open_depth(write_clip({0: 2000}, name="other", fx=31))
    recorder = Recorder()
    recorder.start(tmp_path, SimpleNamespace(fps=10))
    for each in (frame, other, frame):
        recorder.add(Scene(bodies=[], time=0, index=0, frame=each))
    state = recorder.state
    assert (state["isOn"], "intrinsics changed" in state["failure"]) == (False, True)
    assert len(bonecast.open_depth(tmp_path / state["name"])) == state["frames"] == 1
