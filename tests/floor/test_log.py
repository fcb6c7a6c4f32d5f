"""The floor of a scene does not depend on which floors were asked for, or when."""

import numpy as np
import pytest

from bonecast import Camera, DepthFrame, Floor
from bonecast.floor import watcher
from bonecast.floor.watcher import FloorLog

CAMERA = Camera(width=80, height=60, fx=70, fy=70, cx=39.5, cy=29.5)
BEFORE, AFTER = Floor(1.4, 15), Floor(1.4, 18)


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
    monkeypatch.setattr(watcher, "_MOST_PENDING", most_pending)
    eager, late, once = FloorLog(), FloorLog(), FloorLog()
    at_once, asks = [], []
    for frame in frames(70, moved_at=62):
        at_once.append(eager.add(frame, [])())
        asks.append(late.add(frame, []))
        last = once.add(frame, [])
        assert len(once._pending) <= most_pending
    assert [ask() for ask in reversed(asks)] == at_once[::-1]
    assert last() == at_once[-1]
    assert at_once[61 * 5].degrees_from(BEFORE) < 0.3
    assert at_once[65 * 5].degrees_from(AFTER) < 0.3


def test_a_run_that_never_asks_never_searches(monkeypatch):
    monkeypatch.setattr(watcher.FloorWatcher, "look", lambda *_: pytest.fail("it searched"))
    floors = FloorLog()
    for frame in frames(1000, moved_at=500, fps=1):
        floors.add(frame, [])
    assert len(floors._pending) < 160


@pytest.mark.parametrize("every", [1, 5])
def test_a_view_that_keeps_changing_is_sampled_sparingly(every):
    floors, rng = FloorLog(), np.random.default_rng(0)
    for time in range(3000):
        if time % every == 0:
            depth = rng.integers(1000, 5000, (60, 80), np.uint16)
        floors.add(DepthFrame(depth, CAMERA, time), [])
    assert len(floors._pending) < 3000 / 3.5
