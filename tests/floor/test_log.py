"""The floor of a scene does not depend on which floors were asked for, or when."""

import numpy as np
import pytest

from bonecast import Camera, DepthFrame, Floor
from bonecast.floor import log
from bonecast.floor.log import FloorLog
from bonecast.geometry import rigid

CAMERA = Camera(width=80, height=60, fx=70, fy=70, cx=39.5, cy=29.5)
BEFORE, AFTER = Floor(1.4, 15), Floor(1.4, 18)
ORIGIN, TILTED = np.eye(4), rigid.compose(BEFORE.rotation.T @ AFTER.rotation, 0)


def frames(seconds, moved_at, fps=5):
    """A noisy floor and a wall, seen by a camera that is tilted at some time."""
    rng, rays = np.random.default_rng(0), CAMERA.rays(CAMERA.pixel_grid())
    for time in np.arange(0, seconds, 1 / fps):
        floor = BEFORE if time < moved_at else AFTER
        _, up, back = np.moveaxis(rays @ floor.rotation.T, -1, 0)
        depth = 1 / (np.maximum(-up / floor.height, -back / 6) + rng.normal(0, 5e-4, up.shape))
        yield DepthFrame(depth, CAMERA, time)


@pytest.mark.parametrize("most_pending", [5, 900])
def test_the_order_of_asking_does_not_matter(monkeypatch, most_pending):
    monkeypatch.setattr(log, "_MOST_PENDING", most_pending)
    eager, late, once = FloorLog(), FloorLog(), FloorLog()
    at_once, asks = [], []
    for frame in frames(70, moved_at=62):
        sample = frame, frame.time, [], ORIGIN if frame.time < 62 else TILTED
        at_once.append(eager.add(*sample)(ORIGIN))
        asks.append(late.add(*sample))
        last = once.add(*sample)
        assert len(once._pending) <= most_pending
    assert [ask(ORIGIN) for ask in reversed(asks)] == at_once[::-1]
    assert last(ORIGIN) == at_once[-1]
    assert at_once[61 * 5].degrees_from(BEFORE) < 0.3
    assert at_once[61 * 5] == at_once[-1]
    assert last(TILTED).degrees_from(AFTER) < 0.3


def test_a_run_that_never_asks_never_searches(monkeypatch):
    monkeypatch.setattr(log, "floor_among", lambda *_: pytest.fail("it searched"))
    floors = FloorLog()
    for frame in frames(1000, moved_at=500, fps=1):
        floors.add(frame, frame.time, [], ORIGIN)
    assert len(floors._pending) < 160


def test_the_floor_is_put_right_where_the_poses_drift():
    floors = FloorLog()
    for frame in frames(60, moved_at=55):
        floor = floors.add(frame, frame.time, [], pose := np.eye(4))(pose)
    assert floor.degrees_from(AFTER) < 0.3


def test_a_camera_that_is_always_in_doubt_is_sampled_sparingly():
    floors = FloorLog()
    for frame in frames(600, moved_at=0, fps=2):
        floors.doubt(frame.time)
        floors.add(frame, frame.time, [], ORIGIN)
    assert len(floors._pending) < 400
