"""Gestures that the page teaches."""

import json
import threading

import numpy as np
import pytest

from bonecast import Gesture, read_tracks
from tests.helpers.gestures import MOVES, STANDING, acted
from tests.helpers.viewer_pages import (
    PATIENCE,
    ZIGZAG,
    Performer,
    Refused,
    call,
    serving,
    until,
    write_acted,
)

SPANS = [[0, 3.3], [3.4, 6.7]]


@pytest.fixture
def viewer(tmp_path):
    """Two zigzags of 3.4 s, a wave, and another zigzag."""
    path = write_acted(tmp_path / "acts.csv", ZIGZAG, ZIGZAG, acted(*MOVES["wave"]), ZIGZAG)
    with serving(path, folder=tmp_path) as viewer:
        yield viewer


def watched(viewer):
    """The state, once the gestures have been sought in every frame."""
    session = viewer.session
    until(lambda: session.watch_log.count == session.store.count)
    return call(viewer, "state")


def test_marked_examples_teach_a_gesture_that_fires_and_is_saved(viewer, command, tmp_path):
    call(viewer, "learn", name="zig zag", spans=SPANS)
    state = watched(viewer)
    (gesture,) = state["gestures"]
    assert (gesture["count"], "a movement of the right arm" in gesture["words"]) == (3, True)
    times = [event["seconds"] for event in state["events"] if event["name"] == "zig zag"]
    assert times == pytest.approx([2, 5.4, 12.6], abs=0.4)

    name, content = call(viewer, "gesture_file", name="zig zag")
    (file := tmp_path / name).write_bytes(content)
    expected = Gesture.learn("zig zag", read_tracks(tmp_path / "acts.csv"), spans=SPANS)
    np.testing.assert_allclose(Gesture.load(file).templates[1].keys, expected.templates[1].keys)
    converted = command("convert", tmp_path / "acts.csv", "--gesture", file, "-o", "-").out
    content = call(viewer, "download", kind="jsonl", display={})[1].decode()
    assert (content, content.count("zig zag")) == (converted, 3)

    call(viewer, "forget", name="zig zag")
    assert "zig zag" not in json.dumps(call(viewer, "state"))
    assert {"name": name, "path": name, "kind": "gesture"} in call(viewer, "folder", path="")[
        "items"
    ]
    call(viewer, "open", kind="gesture", name=name)
    call(viewer, "open", kind="tracks", name="acts.csv")
    viewer.session.wait()
    assert watched(viewer)["gestures"] == [gesture]


def test_the_page_hears_of_doubts_and_of_gestures_that_are_too_alike(viewer):
    call(viewer, "learn", name="one", spans=[SPANS[0], [2.9, 3.6]])
    assert call(viewer, "state")["remarks"] == [
        "Example 2 of 'one' shows no gesture, and is left out"
    ]
    for _ in range(2):  # the second replaces the first
        call(viewer, "learn", name="two", spans=SPANS[1:])
    state = call(viewer, "state")
    assert (len(state["gestures"]), "so alike" in state["remarks"][0]) == (2, True)


def test_what_cannot_be_taught_is_refused(viewer):
    for name, arguments, reason in [
        ("learn", {"name": "../a", "spans": SPANS}, "a gesture is called"),
        ("learn", {"name": "a", "spans": []}, "there are 0 examples"),
        ("learn", {"name": "a", "spans": [[0, 60]]}, "up to 20 s"),
        ("learn", {"name": "a", "spans": [[2.9, 3.6]]}, "no movement or held pose"),
        ("perform", {"name": "a", "takes": 1, "seconds": 4}, "only a camera"),
        ("gesture_file", {"name": "a"}, "no gesture is called"),
    ]:
        with pytest.raises(Refused, match=reason):
            call(viewer, name, **arguments)
    assert call(viewer, "state")["gestures"] == []


def test_a_countdown_can_be_cancelled_and_says_when_nothing_was_performed(tmp_path):
    camera = Performer(write_acted(tmp_path / "idle.csv", [STANDING] * 400))
    with serving() as viewer:
        viewer.show(lambda: camera)
        call(viewer, "perform", name="a", takes=2, seconds=1)
        camera.go_on_to(140)
        lesson = {"name": "a", "take": 2, "takes": 2, "cue": "3"}
        until(lambda: call(viewer, "state")["lesson"] == lesson)
        call(viewer, "cancel")
        assert call(viewer, "state")["lesson"] is None

        until(lambda: viewer.session.store.count == 141)
        call(viewer, "perform", name="a", takes=1, seconds=1)
        camera.go_on_to(300)
        (remark,) = until(lambda: call(viewer, "state")["remarks"])
        assert remark.startswith("Not learned: no movement or held pose")


def test_a_lesson_that_is_cancelled_while_it_is_being_learned_teaches_nothing(
    tmp_path, monkeypatch
):
    camera = Performer(write_acted(tmp_path / "a.csv", [ZIGZAG[0]] * 110, ZIGZAG, ZIGZAG))
    learn, learners, is_cancelled = Gesture.learn, [], threading.Event()

    def slowly(*arguments, **options):
        gesture = learn(*arguments, **options)
        learners.append(threading.current_thread())
        is_cancelled.wait(PATIENCE)
        return gesture

    monkeypatch.setattr(Gesture, "learn", slowly)
    with serving() as viewer:
        viewer.show(lambda: camera)
        call(viewer, "perform", name="a", takes=1, seconds=4)
        camera.go_on_to(220)
        (learner,) = until(lambda: learners)
        call(viewer, "cancel")
        is_cancelled.set()
        learner.join()
        assert call(viewer, "state")["gestures"] == []
