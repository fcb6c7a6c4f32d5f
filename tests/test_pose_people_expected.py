import numpy as np
from toys import demo_frame, demo_survey, shipped

from bonecast import Tracker
from bonecast.limits import Limits
from bonecast.pose.crew import Crew
from bonecast.pose.people import find_people
from bonecast.presets import PRESETS


def test_only_an_expected_person_gets_a_second_look():
    found, assembler, trunks = demo_survey(), shipped().assembler, demo_frame()[1][:, :4].mean(1)
    blind = PRESETS["default"]._replace(least_chance=2.0)

    def chests(expected):
        options = {"refine": True, "preset": blind, "crew": Crew(), "expected": expected}
        return [p.positions[1] for p in find_people(found, assembler, Limits(), **options)]

    assert not chests(trunks[:0]) and not chests(trunks + np.array([0, 0, 2]))
    (chest,) = chests(trunks[:1].astype(float))
    assert np.linalg.norm(chest - trunks[0]) < 0.3


def test_people_are_expected_only_in_a_later_frame_that_is_soon():
    (frame, truth), tracker = demo_frame(), Tracker()
    expected = tracker._follower.expected
    assert not len(expected(frame.time))
    tracker.update(frame)
    assert np.abs(expected(frame.time + 0.03) - truth[:, :4].mean(1)).max() < 0.1
    assert not len(expected(frame.time)) and not len(expected(frame.time + 2))
