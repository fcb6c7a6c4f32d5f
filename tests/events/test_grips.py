"""Grabbing and releasing."""

import gc
import weakref
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bonecast import Scene
from bonecast.events import with_events
from bonecast.events.log import EventLog
from bonecast.scene.body import SavedHandsAndHead
from tests.helpers.gestures import CHEST, DOWN, body_of, reaching

OPEN, CLOSED, UNSURE, UNKNOWN = 0.1, 0.9, 0.55, np.nan


def handed(chance, palm=CHEST):
    hands = SavedHandsAndHead(np.array([OPEN, chance]), np.full(4, np.nan))
    return replace(body_of(reaching(palm)), hands_and_head=hands)


def scenes_with(*runs, fps=30):
    """From (frames, the right hand's chance), where None is nobody."""
    chances = [chance for count, chance in runs for _ in range(count)]
    bodies = [[] if chance is None else [handed(chance)] for chance in chances]
    return list(with_events(Scene(bodies=b, time=n / fps, index=n) for n, b in enumerate(bodies)))


def timed(scenes):
    return [(s.index, e.name, e.hand) for s in scenes for e in s.events if e.name != "enter"]


def test_a_hand_closes_and_opens_once_despite_doubt_and_flicker():
    held = (10, CLOSED), (2, OPEN), (9, UNSURE), (9, UNKNOWN), (200, CLOSED)
    scenes = scenes_with((10, OPEN), (2, CLOSED), (8, OPEN), *held, (50, OPEN))
    assert timed(scenes) == [(22, "grab", "right"), (252, "release", "right")]


def test_a_hanging_hand_holds_nothing():
    bodies = [handed(CLOSED, palm) for palm in [DOWN] * 10 + [CHEST] * 10 + [DOWN] * 10]
    scenes = with_events(Scene(bodies=[b], time=n / 30, index=n) for n, b in enumerate(bodies))
    assert timed(scenes) == [(12, "grab", "right"), (22, "release", "right")]


def test_somebody_who_vanishes_lets_go_before_leaving():
    names = [name for _, name, _ in timed(scenes_with((10, CLOSED), (60, None)))]
    assert names == ["grab", "release", "leave"]


@given(
    runs=st.lists(
        st.tuples(st.integers(1, 14), st.sampled_from([OPEN, CLOSED, UNKNOWN, None])), max_size=8
    ),
    fps=st.sampled_from([0.5, 3, 10]),
)
def test_grabs_and_releases_alternate_whatever_is_asked_first(runs, fps):
    events = timed(scenes_with(*runs, (12, None), fps=fps))
    names = [name for _, name, hand in events if hand]
    assert names == ["grab", "release"] * (len(names) // 2)
    assert sorted(timed(scenes_with(*runs, (12, None), fps=fps)[::-1]), key=str) == sorted(
        events, key=str
    )


@given(st.lists(st.tuples(st.integers(1, 5), st.sampled_from([OPEN, CLOSED, UNSURE])), max_size=14))
def test_grips_follow_the_latest_run_of_the_last_second(runs):
    chances, held = [chance for count, chance in runs for _ in range(count)], [False]
    for now in range(len(chances)):
        recent = [set(chances[n - 2 : n + 1]) for n in range(max(now - 8, 2), now + 1)]
        held.append([{OPEN}, *(run for run in recent if run in ({OPEN}, {CLOSED}))][-1] == {CLOSED})
    changes = [n for n in range(len(chances)) if held[n] != held[n + 1]]
    scenes = scenes_with(*runs, fps=8.5)
    assert [index for index, _, _ in timed(scenes)] == changes


def test_bodies_are_not_kept_for_long():
    log, body = EventLog(), handed(CLOSED)
    log.add(0, [body], lambda: None)
    alive = weakref.ref(body)
    del body
    for n in range(1, 55):
        log.add(n / 30, [], lambda: None)
    gc.collect()
    assert alive() is None
