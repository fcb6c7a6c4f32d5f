"""What a frame shows beyond skeletons: meshes, colour, and a room that stays still."""

import ipaddress
from dataclasses import replace
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import bonecast
from bonecast.scene.scene import Scene
from bonecast.sources import color as decoding
from bonecast.viewer.cloud import POINT
from bonecast.viewer.figures import Builds
from tests.helpers.demo_clip import DEMO
from tests.helpers.viewer_pages import body_at, call, serving, write_colored, write_travelling
from tests.helpers.walkers import STANDING

COLORED = {"layer": "color", "color": True}


def frame(viewer, position, **display):
    facts, points, *others = call(viewer, "frame", display=display, position=position)
    return facts, np.frombuffer(points, POINT), *others


def is_red(colours):
    return (colours[..., 0] > 200) & (colours[..., 1:].max(axis=-1) < 60)


def test_a_mesh_is_the_trackers_own_and_stands_in_for_the_persons_points():
    *_, scene = map(bonecast.Tracker().update, bonecast.open_depth(DEMO, end=0.2))
    with serving(DEMO, reading={"end": 0.2}) as viewer:
        _, everything, _ = frame(viewer, 5)
        facts, room, _, faces, *vertices = frame(viewer, 5, mesh=True)
    assert [body["hasMesh"] for body in facts["bodies"]] == [True, True]
    assert 0.7 < len(room) / len(everything) < 0.95
    for body, shown in zip(scene.in_space("world").bodies, vertices, strict=True):
        assert np.array_equal(np.frombuffer(faces, "<u2"), body.mesh.faces.ravel())
        gaps = np.frombuffer(shown, "<f4").reshape(-1, 3) - body.mesh.vertices
        assert np.linalg.norm(gaps, axis=1).mean() < 0.01


def test_the_build_of_somebody_long_gone_is_kept_and_a_newcomers_waits():
    builds, fitted = Builds(), set()

    class Figure(SimpleNamespace):
        @property
        def shape(self):
            fitted.add(self.person)
            return np.full(24, self.person + self.frame)

    def scene_of(person, frame=0):
        figure = Figure(person=person, frame=frame, release_frames=lambda: None)
        return Scene(bodies=[replace(body_at(STANDING, person), figure=figure)], time=0, index=0)

    for person, count in enumerate([200, *[1] * 40]):
        for n in range(count):
            builds.add(scene_of(person, n))
    assert fitted == {*range(9)}
    shapes = [builds.given_to(scene_of(person)).bodies[0].figure.shape[0] for person in (0, 40)]
    assert shapes == [np.mean(range(0, 120, 15)), 40]


def test_colour_is_decoded_only_when_asked_for_and_lands_where_it_was(tmp_path, monkeypatch):
    clip, read, decoded = write_colored(tmp_path / "clip"), decoding._read_picture, []
    with serving(clip) as viewer:
        monkeypatch.setattr(decoding, "_read_picture", lambda *a: decoded.append(1) or read(*a))
        assert call(viewer, "state")["hasColor"]
        assert (is_red(frame(viewer, 0)[1]["colour"]).any(), decoded) == (False, [])
        _, points, jpeg = frame(viewer, 0, **COLORED)
    assert len(decoded) == 1
    red, across = is_red(points["colour"]), points["place"][:, 0]
    assert red[across < -200].all() and not red[across > 200].any()
    assert is_red(np.array(Image.open(BytesIO(jpeg)))[5, [5, -5]]).tolist() == [True, False]


@pytest.mark.parametrize("share_color", [False, True])
def test_other_machines_get_colour_only_if_it_is_shared(tmp_path, monkeypatch, share_color):
    monkeypatch.setattr(ipaddress.IPv4Address, "is_loopback", False)
    with serving(write_colored(tmp_path / "clip"), share_color=share_color) as viewer:
        _, points, jpeg = frame(viewer, 0, **COLORED)
        picture = call(viewer, "picture", display=COLORED, position=0)[1]
        film = call(viewer, "download", kind="gif", display=COLORED)[1]
        assert call(viewer, "state")["hasColor"] == share_color
    images = [np.array(Image.open(BytesIO(one)).convert("RGB")) for one in (jpeg, picture, film)]
    assert [is_red(each).any() for each in (points["colour"], *images)] == [share_color] * 4


def test_a_source_without_colour_shows_its_depth(write_clip):
    with serving(write_clip({0: 2000})) as viewer:
        assert frame(viewer, 0, **COLORED)[2] == frame(viewer, 0)[2]
        assert not call(viewer, "state")["hasColor"]


def test_the_room_stays_still_while_the_camera_travels(tmp_path):
    with serving(write_travelling(tmp_path / "clip")) as viewer:
        shown = [frame(viewer, position)[:2] for position in (0, 12)]
    for facts, points in shown:
        x, y, z = (points["place"] / 1000 + facts["origin"]).T
        assert np.percentile(y, 5) == pytest.approx(0, abs=0.05)
        assert np.median(z[(y > 2) & (np.abs(x) < 1.4)]) == pytest.approx(-5, abs=0.05)
    (before, _), (after, _) = shown
    assert (before["trail"], after["trail"][0]) == ([], pytest.approx([0, 1.25, 0], abs=0.05))
    for place in after["trail"][-1], after["cameras"][0]["pyramid"][0]:
        assert place == pytest.approx([1.2, 1.25, 0], abs=0.05)
