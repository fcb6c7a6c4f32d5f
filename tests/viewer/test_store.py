"""Scenes kept on disk."""

import gc
import tracemalloc
from dataclasses import replace

import numpy as np

from bonecast import Floor
from bonecast.scene.body import SavedHandsAndHead
from bonecast.scene.scene import Event, Scene
from bonecast.viewer.entries import EntryMaker
from bonecast.viewer.store import SceneStore
from tests.helpers.viewer_pages import body_at
from tests.helpers.walkers import STANDING


def fill(store, people, make=None):
    make = make or EntryMaker(is_stills=False)
    for ids in people:
        bodies = [body_at(STANDING, id=person) for person in ids]
        store.add(make(Scene(bodies=bodies, time=100 + store.count / 10, index=store.count)))
    return store


def test_a_scene_comes_back_whole(random_body):
    store, make, floor = SceneStore(), EntryMaker(is_stills=False), Floor(1.4, 20, -91)
    hands = SavedHandsAndHead(np.array([0.9, np.nan]), np.array([0.0, 1, 0, 0]))
    bodies = [
        random_body(9),
        replace(random_body(1), hands_and_head=hands, settled_lengths=np.ones(19)),
    ]
    events = [Event("wave", 9, hand="left")]
    store.add(make(Scene(bodies=bodies, time=1e9 + 0.1, index=7, floor=floor, events=events)))
    store.add(make(Scene(bodies=[], time=1e9 + 0.6, index=9)))
    first, second = store.entry(0), store.entry(1)
    assert (first.scene.time, first.scene.index, first.scene.floor) == (1e9 + 0.1, 7, floor)
    assert (second.seconds, second.scene.floor, second.ground) == (0.5, None, floor)
    assert first.colours == {1: 1, 9: 0}
    for kept, body in zip(first.scene.bodies, bodies, strict=True):
        for name in ("id", "positions", "seen", "hands_closed", "orientations", "bone_lengths"):
            np.testing.assert_allclose(getattr(kept, name), getattr(body, name), atol=1e-5)
    assert (first.scene.events, second.scene.has_events) == (events, False)
    assert [store.locate(seconds) for seconds in (-1, 0.49, 0.49999, 9)] == [0, 0, 1, 1]


def test_stays_tell_who_is_present_when():
    store = fill(SceneStore(), [[0], [0, 1], [1], [], [0]])
    stays = [
        (s["person"], round(s["first"], 3), round(s["last"], 3))
        for s in store.timeline.stays(0, 0.4)
    ]
    assert (stays, store.timeline.people(), store.most) == (
        [(0, 0, 0.1), (1, 0.1, 0.2), (0, 0.4, 0.4)],
        [0, 1],
        2,
    )


def test_neither_memory_nor_the_timeline_grows_with_the_length():
    store, make = SceneStore(), EntryMaker(is_stills=False)
    held = []
    tracemalloc.start()
    try:
        for _ in range(2):
            fill(store, ([8 * n] if n % 2 else [] for n in range(1000)), make)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[1] - held[0] < 20_000  # the skeletons alone are 330 kB
    assert len(store.timeline.stays(0, 10 * store.last_seconds)) < 8 * 32


def test_a_cameras_old_scenes_are_dropped():
    store = fill(SceneStore(keep=10), [[n // 10] for n in range(50)])
    assert (store.first, store.locate(0), store.timeline.people()) == (40, 40, [3, 4])
