"""Scripted drivers, behind the real feeds, in real time."""

import time
from itertools import count, islice
from types import SimpleNamespace

import numpy as np
import pytest

from bonecast import BonecastError, Camera, Rig
from bonecast.sources.live import realsense
from bonecast.sources.live.driver import CameraLost, Grab
from bonecast.sources.rig import live
from bonecast.sources.rig.file import RigCamera

TINY = Camera(width=8, height=6, fx=8, fy=8, cx=3.5, cy=2.5)


@pytest.fixture
def devices(monkeypatch):
    """By serial number. Each one's clock starts at its number, in thousands of seconds."""
    found = {
        serial: SimpleNamespace(fps=30, is_plugged=True, is_stuck=False, is_open=False)
        for serial in "12"
    }

    def stream(settings):
        device, start = found[settings.serial], time.perf_counter()
        device.is_open = True
        try:
            for _ in count():
                if not device.is_plugged:
                    raise CameraLost("unplugged")
                time.sleep(1 / device.fps)
                stamp = 1000 * int(settings.serial) + time.perf_counter() - start
                pixels = np.full((6, 8), 2000, np.uint16)
                yield None if device.is_stuck else Grab(pixels, stamp, TINY, 0.001, device.fps)
        finally:
            device.is_open = False

    monkeypatch.setattr(realsense, "stream", stream)
    monkeypatch.setattr(live, "_RETRY", 0.02)
    return found


def open_both(**options):
    return Rig([np.eye(4)] * 2, [RigCamera(f"realsense:{n}") for n in "12"]).open(**options)


def until(moments, present):
    return next(m for m in islice(moments, 300) if [f is not None for f in m] == present)


def test_cameras_come_on_one_clock_and_are_released(devices):
    devices["1"].fps = 10
    with open_both() as recording:
        one, other = until(moments := iter(recording), [True, True])
        assert abs(one.time - other.time) < 0.2
        until(moments, [False, True])
    assert not any(device.is_open for device in devices.values())
    assert list(moments) == []


@pytest.mark.parametrize(("fault", "value"), [("is_plugged", False), ("is_stuck", True)])
def test_a_lost_camera_holds_up_nothing_and_comes_back(devices, fault, value):
    with open_both() as recording:
        before, _ = until(moments := iter(recording), [True, True])
        setattr(devices["1"], fault, value)
        times = [until(moments, [False, True])[1].time for _ in range(5)]
        assert before.time - 0.2 < times[0] < times[-1] < before.time + 4  # a feed waits for 5 s
        setattr(devices["1"], fault, not value)
        assert until(moments, [True, True])[0].time > times[0]


def test_a_rig_starts_without_an_absent_camera_but_not_without_all(devices, caplog):
    devices["1"].is_plugged = False
    with open_both(end=0.2) as recording:
        assert {first for first, _ in recording} == {None}
    assert "Going on without camera 0" in caplog.text
    devices["2"].is_plugged = False
    with pytest.raises(BonecastError, match=r"no camera of the rig works.*unplugged"):
        open_both()
