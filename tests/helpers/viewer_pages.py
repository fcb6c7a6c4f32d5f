"""What the viewer's tests share."""

import json
import threading
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from time import monotonic, sleep
from urllib.parse import unquote

import numpy as np

from bonecast.cli.options import DEMO
from bonecast.cli.source_options import OpenSource
from bonecast.cli.view import open_chosen, open_playback
from bonecast.forecast.predictor import Predictor
from bonecast.pipeline import Settings
from bonecast.scene.body import Body
from bonecast.scene.frame import DepthFrame
from bonecast.scene.registration import PlacedCamera
from bonecast.sources import ClipWriter
from bonecast.sources.live import driver, feed, realsense
from bonecast.viewer.app import Viewer
from bonecast.viewer.playback import SavedPlayback, TrackedPlayback
from tests.helpers.demo_clip import demo_frame
from tests.helpers.exercises import held, seated, squats, stand_up
from tests.helpers.gestures import acted
from tests.helpers.rooms import film, pose_of
from tests.helpers.walkers import write_tracks

PATIENCE = 120
ZIGZAG = acted(
    (0.4, (-0.9, 0.1, 0.4)), (0.4, (0, 0.9, 0.4)), (0.4, (0.5, 0, 0.6)), (0.3, (0, 0.9, 0.4))
)


def until(condition):
    """Waits for the condition to give something true, and gives that."""
    deadline = monotonic() + PATIENCE
    while not (result := condition()):
        assert monotonic() < deadline, "the condition never came true"
        sleep(0.02)
    return result


def body_at(positions, id=0, seen=True, velocity=None):
    """A body that keeps any velocity that it is given."""
    positions, motion = np.array(positions, float), None
    if velocity is not None:
        predictor = Predictor("ewma", decay=1e6)
        motion = predictor.advance(None, positions - velocity, 0).after(positions, 1)
    seen = np.broadcast_to(seen, 20)
    return Body(id=id, positions=positions, confidence=np.ones(20), seen=seen, motion=motion)


def serving(source=None, *, reading=None, folder=DEMO, **options):
    """A viewer on a free port, whose source is tracked to its end unless it is a camera.

    `reading` holds the source's options.
    """
    viewer = Viewer(
        partial(open_chosen, open_source=OpenSource()),
        partial(open_playback, [str(DEMO)], None, OpenSource(end=0.2), Settings()),
        **{"host": "127.0.0.1", "port": 0, "folder": Path(folder)} | options,
    )
    if source is not None:
        given, rig = (None, source) if str(source).endswith("rig.json") else ([str(source)], None)
        reader = OpenSource(**reading or {})
        session = viewer.show(partial(open_playback, given, rig, reader, Settings()))
        if not session.playback.live:
            session.wait()
    viewer.start()
    return viewer


def hold_back(monkeypatch, index, kind=TrackedPlayback):
    """Keeps each playback's scenes from this one on until the event that it gives is set."""
    may_go_on, scenes = threading.Event(), kind.scenes

    def slowly(*arguments):
        for scene in scenes(*arguments):
            assert scene.index < index or may_go_on.wait(PATIENCE)
            yield scene

    monkeypatch.setattr(kind, "scenes", slowly)
    return may_go_on


class Refused(Exception):
    pass


def request(server, method, path, body=None, **headers):
    """The status, headers and content of an answer."""
    connection = HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE)
    try:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()
    finally:
        connection.close()


def call(viewer, call, /, **arguments):
    """As the page does. Gives plain data, a file's name and content, or facts and their blobs."""
    path = f"/api/{call}?{viewer.server.secret}"
    status, headers, content = request(viewer.server, "POST", path, json.dumps(arguments))
    if status != 200:
        raise Refused(content.decode())
    if name := headers["Content-Disposition"]:
        return unquote(name.partition("''")[2]), content
    if headers["Content-Type"] == "application/json":
        return json.loads(content)
    parts = []
    while content:
        end = 4 + int.from_bytes(content[:4], "little")
        parts.append(content[4:end])
        content = content[end:]
    return json.loads(parts[0]), *parts[1:]


class MockCamera:
    """The only camera there is: a `realsense` that shows the bundled clip's first frame."""

    def __init__(self, monkeypatch):
        self.is_plugged = True
        monkeypatch.setattr(driver, "CAMERAS", ("realsense",))
        monkeypatch.setattr(realsense, "stream", self._stream)
        monkeypatch.setattr(feed, "_RETRY", 0.05)

    def _stream(self, settings):
        frame, _ = demo_frame()
        lens = PlacedCamera(frame.camera) if settings.color else None
        while self.is_plugged:
            yield driver.Grab(
                frame.millimetres, monotonic(), frame.camera, 0.001, 5, color_view=lens
            )
            sleep(0.2)
        raise driver.CameraLost("none found")


class Performer(SavedPlayback):
    """A camera that shows a file's skeletons, each as soon as it is told to."""

    live = True

    def __init__(self, path):
        super().__init__(path)
        self._last, self._is_closed = 0, False

    def go_on_to(self, index):
        self._last = index

    def scenes(self, *arguments):
        for scene in super().scenes(*arguments):
            until(lambda: scene.index <= self._last or self._is_closed)  # noqa: B023
            yield scene

    def close(self):
        self._is_closed = True


def write_acted(path, *parts):
    """Person 0's poses in world space, one part after another, as a level camera sees them."""
    return write_tracks(path, {0: np.concatenate(parts) * (1, -1, -1) + (0, 1, 3)})


def write_exercises(path):
    """Rising from a chair from 1 to 2 s, and squats that are deepest at 4 and 7 s."""
    return write_acted(path, held(seated(1)), stand_up(), squats(2))


def write_colored(folder):
    """One frame of the bundled clip, whose colour is red on the left and green on the right."""
    frame, _ = demo_frame()
    color = np.zeros((*frame.depth.shape, 3), np.uint8)
    color[:, : color.shape[1] // 2, 0] = color[:, color.shape[1] // 2 :, 1] = 255
    with ClipWriter(folder, fps=30, color=True) as writer:
        writer.write(DepthFrame(frame.depth, frame.camera, 0, color=color))
    return folder


def write_travelling(folder):
    """An empty room, from a camera that goes 1.2 m to the right in 12 frames, and pans."""
    with ClipWriter(folder, fps=30) as writer:
        for n in range(13):
            frame = film(pose := pose_of(pan=n, shift=(n / 10, 0, 0)), time=n / 30)
            frame.pose = pose
            writer.write(frame)
    return folder
