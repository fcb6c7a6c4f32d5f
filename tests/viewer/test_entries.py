"""What is worked out from scene to scene."""

from types import SimpleNamespace

import pytest

from bonecast import Floor
from bonecast.scene.scene import Event, Scene
from bonecast.viewer.entries import EntryMaker
from tests.helpers.mounted import seen_by
from tests.helpers.viewer_pages import body_at
from tests.helpers.walkers import STANDING


def test_a_tells_calls_become_events():
    tells = SimpleNamespace(
        outcomes=["kick"], call="kick", observe=lambda *_: {"kick": 0.9}, reset=lambda: None
    )
    wave = Event("wave", 3)
    scene = Scene(bodies=[body_at(STANDING, id=3)], time=5, index=0, events=[wave])
    entry = EntryMaker(is_stills=False, tells=tells)(scene)
    assert entry.chances == {3: {"kick": 0.9}}
    assert entry.scene.events == [wave, Event("tell", 3, outcome="kick")]


@pytest.mark.parametrize("is_stills", [False, True])
def test_only_a_video_keeps_a_floor_that_was_lost(is_stills):
    make, floor = EntryMaker(is_stills=is_stills), Floor(2, 30)
    make(Scene(bodies=[], time=0, index=0, floor=floor))
    entry = make(Scene(bodies=[], time=1, index=1))
    assert (entry.is_grounded, entry.ground == floor) == (not is_stills, not is_stills)


@pytest.mark.parametrize("floor", [Floor(1, 0, 90), Floor(3, 90)], ids=str)
def test_with_no_floor_the_ground_is_guessed_from_the_mounting(floor):
    make = EntryMaker(is_stills=False)
    make(*seen_by(floor, [STANDING], shows=False))
    entry = make(Scene(bodies=[], time=1, index=1))
    assert not entry.is_grounded and entry.ground.degrees_from(floor) < 0.1
