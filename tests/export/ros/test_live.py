"""Live topics, both ways, on loopback: the tests' settings keep DDS to that."""

import gc
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import weakref
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count, islice

import numpy as np
import pytest

import bonecast
from bonecast import BonecastError
from bonecast.export.ros import RosSender
from bonecast.scene.scene import Event
from bonecast.sources.live import feed
from bonecast.sources.ros import dds
from tests.helpers.depth_files import PINHOLE, BagWriter, png, scenes
from tests.helpers.poses import LEFT_HAND_UP, filmed

pytest.importorskip("cyclonedds")

PATIENCE = 20
START = 1_800_000_000
DEPTH = scenes(1)[0]


class Robot(BagWriter):
    """Publishes what a `BagWriter` would record."""

    def __init__(self):
        self._is_ros1, self._store = False, dds.message_types()
        self._node, self._writers = dds.Node.shared(), {}

    def write(self, topic, time, name, **fields):
        if topic not in self._writers:
            quality = {"/tf_static": "latched", "/tf": "reliable"}.get(topic, "sensor")
            self._writers[topic] = self._node.writer(topic, name, quality, 10)
        message = self._store.types[name](**fields)
        self._writers[topic].write(bytes(self._store.serialize_cdr(message, name)))


@contextmanager
def running(step):
    """Calls `step(robot, seconds)` 50 times a second."""
    stopped = threading.Event()

    def run():
        robot = Robot()
        for number in count():
            step(robot, START + number / 50)
            if stopped.wait(0.02):
                return

    (thread := threading.Thread(target=run)).start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def camera(robot, seconds):
    robot.info("/cam/camera_info")
    robot.image("/cam/depth", seconds, DEPTH)


def until(condition, work=lambda: None):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        work()
        time.sleep(0.01)
    return result


def listener(topic, kind):
    reader = dds.Node.shared().reader(topic, kind, "reliable", 100)
    return lambda: [dds.message_types().deserialize_cdr(data, kind) for data in reader.take()]


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"ROS_LOCALHOST_ONLY": "0", "CYCLONEDDS_URI": "file:///own.xml"},
        {"ROS_AUTOMATIC_DISCOVERY_RANGE": "localhost"},
        {
            "ROS_LOCALHOST_ONLY": "1",
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
            "ROS_STATIC_PEERS": "a",
        },
    ],
)
def test_it_keeps_to_this_machine(variables):
    settings = dds.configuration(variables)
    assert '<NetworkInterface address="127.0.0.1" multicast="false"/>' in settings
    assert "<AllowMulticast>false" in settings and "own.xml" not in settings
    assert settings.count("<Peer ") == settings.count('<Peer address="127.0.0.1"/>') == 1


def test_ros_variables_open_it_to_the_network():
    wide = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "CYCLONEDDS_URI": "file:///own.xml"}
    assert "127.0.0.1" not in dds.configuration(wide)
    assert dds.configuration(wide).endswith(",file:///own.xml")
    peers = dds.configuration({"ROS_STATIC_PEERS": "robot; base"})
    assert '<Peer address="robot"/><Peer address="base"/>' in peers
    assert "<AllowMulticast>false" in peers and "NetworkInterface" not in peers


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ROS_DOMAIN_ID", "233"),
        ("ROS_AUTOMATIC_DISCOVERY_RANGE", "OFF"),
        ("ROS_STATIC_PEERS", '"/>'),
    ],
)
def test_a_wrong_variable_is_named(name, value):
    with pytest.raises(BonecastError, match=name):
        dds.domain_of({name: value})
        dds.configuration({name: value})


@pytest.mark.skipif(sys.platform != "linux", reason="it lists the sockets in /proc")
def test_no_socket_listens_beyond_loopback():
    node, places = dds.Node.shared(), []
    for number in map(int, os.listdir("/proc/self/fd")):  # noqa: PTH208
        with suppress(OSError), socket.fromfd(number, socket.AF_INET, socket.SOCK_DGRAM) as one:
            kind = (
                one.getsockopt(socket.SOL_SOCKET, n) for n in (socket.SO_DOMAIN, socket.SO_TYPE)
            )
            if tuple(kind) == (socket.AF_INET, socket.SOCK_DGRAM):
                device = one.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16)
                places.append(device.rstrip(b"\0").decode() or one.getsockname()[0])
    assert node and set(places) == {"lo", "127.0.0.1"}


def colour_camera(robot, seconds, is_placed=True):
    robot.info("/rig/cam/depth/camera_info")
    robot.image("/rig/cam/depth/image_raw", seconds, DEPTH)
    robot.info("/rig/cam/color/camera_info", (50, 52, 30, 17), frame="rgb", size=(64, 36))
    for topic, bgr in (("cam/color", (3, 2, 1)), ("cam/infra1", 7), ("another/color", 9)):
        pixels = np.full((36, 64, 3), bgr, np.uint8)
        robot.image(f"/rig/{topic}/image_raw", seconds, pixels, "bgr8", frame="rgb")
    if is_placed:
        robot.transforms("/tf_static", seconds, [("optical", "rgb", (0.03, 0, 0, 0, 0, 0, 1))])


@pytest.mark.parametrize("color", [False, True])
def test_a_colour_topic_is_subscribed_to_only_when_asked_for(color, monkeypatch):
    topics, reader = [], dds.Node.reader
    monkeypatch.setattr(
        dds.Node, "reader", lambda *given: topics.append(given[1]) or reader(*given)
    )
    name = "ros:/rig/cam/depth/image_raw"
    with running(colour_camera), bonecast.open_depth(name, color=color, poses="none") as recording:
        frame = next(f for f in islice(recording, 200) if not color or f.color is not None)
    pictures = [topic for topic in topics if topic.endswith("image_raw") and "depth" not in topic]
    assert pictures == ["/rig/cam/color/image_raw"] * color
    if color:
        assert frame.color[0, 0].tolist() == [1, 2, 3] and frame.color_camera.fx == 50
        assert frame.color_pose[:3, 3] == pytest.approx((0.03, 0, 0))


def test_colour_that_is_not_placed_is_refused():
    unplaced = partial(colour_camera, is_placed=False)
    with running(unplaced), pytest.raises(BonecastError, match="no transform on /tf_static"):
        bonecast.open_depth("ros:/rig/cam/depth/image_raw", color=True)


def test_a_topic_is_a_camera():
    with running(camera), bonecast.open_depth("ros:cam/depth") as recording:
        frames = list(islice(recording, 3))
    assert (recording.live, recording.poses, recording.frame_id) == (True, None, "optical")
    lens = recording.camera
    assert (lens.fx, lens.fy, lens.cx, lens.cy) == PINHOLE and 10 <= recording.fps < 50.1
    for frame in frames:
        np.testing.assert_array_equal(frame.depth, DEPTH)
        assert (
            frame.time == pytest.approx(frame.header.stamp / 1e9, abs=1e-6) and frame.time > START
        )


def test_compressed_depth_needs_no_camera_info_if_the_camera_is_given(monkeypatch):
    monkeypatch.setattr("bonecast.sources.live.ros._PATIENCE", 0.1)

    def step(robot, seconds):
        form = "16UC1; compressedDepth png"
        robot.compressed("/cam/depth/compressedDepth", seconds, form, bytes(12) + png(DEPTH))

    with running(step):
        with pytest.raises(BonecastError, match="does not state its intrinsics"):
            bonecast.open_depth("ros:/cam/depth/compressedDepth")
        with bonecast.open_depth("ros:/cam/depth/compressedDepth", camera=PINHOLE) as recording:
            np.testing.assert_array_equal(next(iter(recording)).depth, DEPTH)


def test_the_pose_comes_from_tf_at_each_images_stamp():
    def step(robot, seconds):
        if seconds == START:
            robot.transforms("/tf_static", 1, [("base_link", "optical", (0, 0, 1, 0, 0, 0, 1))])
        camera(robot, seconds)
        later = seconds + 0.007  # after the image, and between two of them
        robot.transforms("/tf", later, [("odom", "base_link", (later - START, 0, 0, 0, 0, 0, 1))])

    with running(step), bonecast.open_depth("ros:/cam/depth") as recording:
        frames = [frame for frame in islice(recording, 10) if frame.pose is not None]
    assert recording.poses == "/tf, in odom" and len(frames) > 5
    for frame in frames:
        np.testing.assert_allclose(frame.pose[:3, 3], (frame.time - START, 0, 1), atol=1e-4)


def test_a_wrong_topic_gets_a_clear_error(monkeypatch):
    monkeypatch.setattr(feed, "_FRAME_TIMEOUT", 0.3)
    with pytest.raises(BonecastError, match="not the name of a ROS topic"):
        bonecast.open_depth("ros:/cam/3d")
    with pytest.raises(BonecastError, match=r"ros:/absent is not there .*ROS_DOMAIN_ID"):
        bonecast.open_depth("ros:/absent")
    monkeypatch.undo()
    with (
        running(lambda robot, seconds: robot.image("/cam/rgb", seconds, DEPTH, "rgb8")),
        pytest.raises(BonecastError, match="/cam/rgb is rgb8, which holds no distances"),
    ):
        bonecast.open_depth("ros:/cam/rgb")


def test_people_are_published_and_leave_at_the_end():
    tracked = listener("/humans/bodies/tracked", "hri_msgs/msg/IdsList")
    gestures = listener("/humans/bodies/b7/gesture", "hri_msgs/msg/Gesture")
    scene = filmed(0, {7: LEFT_HAND_UP}).replace(events=[Event("raise_hand", 7, "left")])
    with RosSender(frame="lens") as sender:
        first = until(tracked, lambda: sender.add(scene))[0]
        assert until(gestures, lambda: sender.add(scene))[0].gesture == 3
    assert (first.ids, first.header.frame_id) == (["b7"], "lens")
    assert first.header.stamp.sec == pytest.approx(time.time(), abs=3 * PATIENCE)
    assert tracked()[-1].ids == []


def test_the_crop_is_made_only_for_a_subscriber():
    frame = next(iter(bonecast.open_depth(str(bonecast.__path__[0]) + "/data/demo")))
    scene = bonecast.Tracker().update(frame)
    with RosSender() as sender:
        crops = listener("/humans/bodies/b0/cropped", "sensor_msgs/msg/Image")
        crop = until(crops, lambda: sender.add(scene))[0]
        assert sender._publisher.heard == {"/humans/bodies/b0/cropped"}
    depth = crop.data.view("<u2").reshape(crop.height, crop.width)
    chest = scene.bodies[0].positions[1, 2]
    assert crop.height > crop.width and (abs(depth / 1000 - chest) < 0.3).mean() > 0.2


FROZEN = """
from bonecast.sources.ros import dds
kind = "visualization_msgs/msg/MarkerArray"
reader = dds.Node.shared().reader("/bonecast/markers", kind, "reliable", 1)
while not reader.take():
    dds.Node.shared().waiter(reader).wait(10**9)
print(flush=True)
input()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it freezes a process")
def test_a_frozen_subscriber_holds_up_nobody():
    crowd = dict.fromkeys(range(6), LEFT_HAND_UP)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", FROZEN], **pipes) as frozen, RosSender() as sender:
        try:
            os.set_blocking(frozen.stdout.fileno(), False)
            until(frozen.stdout.read, lambda: sender.add(filmed(0, crowd)))
            frozen.send_signal(signal.SIGSTOP)
            markers = listener("/bonecast/markers", "visualization_msgs/msg/MarkerArray")
            for _ in range(80):  # far more than DDS lets go unacknowledged by default
                sender.add(filmed(0, crowd))
                until(markers)
        finally:
            frozen.kill()


def test_a_domain_can_be_joined_again_after_its_node_was_collected_in_a_cycle(monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", "49")  # which no other test holds a node of
    for _ in range(3):
        cycle = [dds.Node.shared().writer("/cycle", "sensor_msgs/msg/Image", "sensor", 1)]
        cycle.append(cycle)
        node = weakref.ref(dds.Node.shared())
        del cycle
        gc.collect()
        assert node() is None
