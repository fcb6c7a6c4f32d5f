"""The reading thread, against a scripted driver."""

import queue
import threading

import numpy as np
import pytest

from bonecast.pipeline import track_scenes
from bonecast.scene.camera import Camera
from bonecast.sources import open_depth
from bonecast.sources.live import feed, realsense
from bonecast.sources.live.driver import CameraLost, Grab
from bonecast.system.errors import BonecastError
from bonecast.tracking.tracker import Tracker
from tests.helpers.depth_files import scenes

CAMERA = Camera.preset("kinect1", 32, 24)
FRAMES = scenes(6)


class Script:
    """A camera that sends what the test puts in: frames by number, or an exception."""

    def __init__(self):
        self.inbox, self.closed = queue.Queue(), threading.Event()

    def send(self, *items):
        """Returns when the feed has taken them all."""
        for item in items:
            self.inbox.put(item)
        self.inbox.join()

    def __call__(self, settings):
        self.closed.clear()
        try:
            while True:
                try:
                    item = self.inbox.get(timeout=0.01)
                except queue.Empty:
                    yield None
                    continue
                try:
                    if isinstance(item, Exception):
                        raise item
                    yield Grab(FRAMES[item], 100 + item / 10, CAMERA, 0.001, 10)
                finally:
                    self.inbox.task_done()
        finally:
            self.closed.set()


@pytest.fixture
def script(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(realsense, "stream", script := Script())
    monkeypatch.setattr(feed, "_RETRY", 0.01)
    return script


def test_a_pipeline_warms_up_before_the_first_frame_which_is_then_fresh(script, monkeypatch):
    script.inbox.put(0)
    with open_depth("realsense") as camera:
        sends = iter([(1, 2)])
        monkeypatch.setattr(Tracker, "warm_up", lambda _: script.send(*next(sends, ())))
        assert next(track_scenes(camera)).index == 2


def test_a_tracker_warms_up_at_a_live_frame_and_that_time_does_not_count(script, monkeypatch):
    script.inbox.put(0)
    with open_depth("realsense", end=0.2) as camera:
        monkeypatch.setattr(Tracker, "warm_up", lambda _: script.send(1, 2, 3, 4))
        frames = iter(camera)
        Tracker().update(next(frames))
        assert next(frames).index == 4
        script.send(5)
        assert list(frames) == []


def test_a_slow_reader_gets_only_the_newest_frame(script):
    script.inbox.put(0)
    with open_depth("realsense", rotate=180) as recording:
        assert (recording.live, recording.count, recording.fps) == (True, None, 10)
        frames = iter(recording)
        assert next(frames).index == 0
        script.send(1, 2, 3)
        frame = next(frames)
        assert (frame.index, frame.time) == (3, 100.3)
        np.testing.assert_array_equal(frame.depth, FRAMES[3, ::-1, ::-1])
    assert script.closed.is_set() and next(frames, None) is None


def test_the_end_counts_from_the_first_frame_that_is_read(script):
    script.inbox.put(0)
    with open_depth("realsense", end=0.2) as recording:
        script.send(2)
        frames = iter(recording)
        times = [next(frames).time]
        script.send(3)
        times.append(next(frames).time)
        script.send(4)
        assert times + list(frames) == [100.2, 100.3]


def test_reconnecting_waits_and_keeps_time_rising(script, caplog):
    for item in (CameraLost("none found"), 5):
        script.inbox.put(item)
    with open_depth("realsense", reconnect=True) as recording:
        frames = iter(recording)
        before = next(frames)
        script.send(CameraLost("unplugged"), CameraLost("none found"), 0)
        after = next(frames)
        script.send(1)
        assert before.time < after.time == pytest.approx(next(frames).time - 0.1)
    assert caplog.text.count("Waiting for") == caplog.text.count("is connected") == 2


@pytest.mark.parametrize(
    ("failure", "reconnect", "message"),
    [
        (CameraLost("none found"), False, r"cannot start the realsense camera \(none found\)"),
        (BonecastError("no such mode"), True, "no such mode"),
        (None, False, "sends no frames"),
    ],
)
def test_a_camera_that_does_not_start(script, monkeypatch, failure, reconnect, message):
    monkeypatch.setattr(feed, "_FRAME_TIMEOUT", 5 if failure else 0.05)
    if failure:
        script.inbox.put(failure)
    with pytest.raises(BonecastError, match=message):
        open_depth("realsense", reconnect=reconnect)


def test_a_folder_named_like_a_camera_is_not_taken_for_it(script, write_clip):
    write_clip({0: 1000}, name="realsense")
    with pytest.raises(BonecastError, match="both a camera and a path"):
        open_depth("realsense")
    assert not open_depth("./realsense").live
    script.inbox.put(0)
    with open_depth("realsense:") as recording:
        assert recording.live
