"""Events in files and over OSC."""

# ruff: noqa: F811

import json
from pathlib import Path

import pytest

from bonecast import BonecastError, Event, Floor
from bonecast.export import Outputs, SavedTracks, open_writer
from bonecast.export.osc import OscSender
from bonecast.export.selection import Selection
from tests.helpers.gestures import MOVES, STANDING, acted, scenes_of
from tests.helpers.osc_receiver import receiver, send  # noqa: F401

EVENTS = [Event("zone_enter", 0, zone='Bühne "1"'), Event("leave", 7), Event("new/kind", 0)]


def save(path, scenes):
    with open_writer(path, space="world") as writer:
        for scene in scenes:
            writer.add(scene)
    return path


def events_of(scenes):
    return [event for scene in scenes for event in scene.events]


def test_json_lines_give_back_the_saved_events_and_no_others(tmp_path):
    scenes = [scene.replace(events=[]) for scene in scenes_of(acted(*MOVES["wave"]))]
    scenes[3] = scenes[3].replace(events=EVENTS)
    saved = SavedTracks(save(tmp_path / "a.jsonl", scenes))
    assert [scene.events for scene in saved] == [scene.events for scene in scenes]
    line = json.loads(saved.path.read_text().splitlines()[4])
    assert line["events"][1] == {"name": "leave", "person": 7}


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_file_without_events_gets_them_from_its_skeletons(tmp_path, name):
    scenes = [scene.replace(events=None) for scene in scenes_of(acted(*MOVES["wave"]))]
    saved = SavedTracks(save(tmp_path / name, scenes))
    assert events_of(saved) == [Event("enter", 0), Event("wave", 0, hand="right")]


def test_a_released_file_opens_with_events():
    saved = SavedTracks(Path(__file__).parents[1] / "released" / "tracks.jsonl")
    assert events_of(saved) == [Event("enter", 0), Event("enter", 1)]


@pytest.mark.parametrize(
    "events", ["3", "[3]", '[{"person":0}]', '[{"name":"a"}]', '[{"name":"a","person":0,"zone":1}]']
)
def test_malformed_events_name_their_line(tmp_path, events):
    path = save(tmp_path / "a.jsonl", scenes_of([None]))
    path.write_text(path.read_text().replace('"events":[]', f'"events":{events}'))
    with pytest.raises(BonecastError, match="line 2"):
        list(SavedTracks(path))


def test_a_selection_keeps_its_peoples_events_and_lets_them_enter():
    scenes = scenes_of([STANDING] * 60)
    scenes[40] = scenes[40].replace(events=EVENTS[:2])
    assert events_of(Selection(people=[0], start=1)(scenes)) == [Event("enter", 0), EVENTS[0]]


def test_osc_sends_each_event_once(send):
    messages = send("joints", scenes_of([STANDING], floor=Floor(1))[0].replace(events=EVENTS))
    assert [message for message in messages if "/event/" in message[0]] == [
        ("/bonecast/event/zone_enter", 0, 1, 'Bühne "1"'),
        ("/bonecast/event/leave", 7, 0, ""),
        ("/bonecast/event/zone_leave", 0, 0, 'Bühne "1"'),  # as the sender closes
    ]


def test_events_before_the_floor_shows_are_sent_with_it(receiver):
    scenes = scenes_of([Floor(1).to_camera(STANDING - (0, 0, 3))] * 3, space="camera")
    with Outputs([OscSender(receiver.address, space="world")]) as outputs:
        for scene in [*scenes[:2], scenes[2].replace(floor=Floor(1))]:
            outputs.add(scene)
    assert receiver.messages().count(("/bonecast/event/enter", 0, 1, "")) == 1
