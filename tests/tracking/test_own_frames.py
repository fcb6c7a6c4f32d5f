"""Frames that a program makes from its own camera."""

import numpy as np
import pytest

from bonecast import BonecastError, DepthFrame, Tracker, open_depth
from tests.helpers.demo_clip import DEMO


def test_one_array_may_be_refilled_for_every_frame():
    frames = list(open_depth(DEMO, end=0.3))

    def refilled():
        buffer = np.empty_like(frames[0].depth)
        for frame in frames:
            buffer[:] = frame.depth
            yield DepthFrame(buffer, frame.camera, frame.time)
        buffer[:] = 0

    scenes = zip(Tracker().update_batch(refilled()), Tracker().update_batch(frames), strict=True)
    for found, wanted in scenes:
        assert len(found.bodies) == 2
        for one, other in zip(found.bodies, wanted.bodies, strict=True):
            np.testing.assert_array_equal(one.positions, other.positions)
        np.testing.assert_array_equal(found.frame.depth, wanted.frame.depth)


def test_times_in_milliseconds_are_refused_unless_the_frames_are_unrelated():
    frames = [DepthFrame(f.depth, f.camera, 1000 * f.time) for f in open_depth(DEMO, end=0.2)]
    tracker = Tracker()
    with pytest.raises(BonecastError, match=r"33\.3333 apart.*dividing by 1000;"):
        tracker.update_batch(frames)
    for frame in frames:
        tracker.reset()
        assert len(tracker.update(frame).bodies) == 2
