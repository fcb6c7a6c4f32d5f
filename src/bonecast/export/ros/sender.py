"""The writer whose destination is ROS 2's live topics."""

import logging
import threading
import time
from collections import deque

from bonecast.export.ros.topics import SHARED_TOPICS, Topics
from bonecast.export.writer import Writer
from bonecast.scene.scene import Scene, Space
from bonecast.scene.track import About
from bonecast.sources.ros import dds

_DEPTH = 10  # messages of a topic that wait for a slow subscriber, which then loses the oldest
_MOST_EVENTS = 1000
_POLL = 0.05  # seconds between looks at who subscribes, while no frames come
_KEPT = 2.0  # seconds for which somebody's topics outlast them, in case they were only hidden
_GOODBYE = 2.0  # seconds that the last messages get


class RosSender(Writer):
    """Publishes people on REP-155's topics, on TF and as markers, and never waits.

    A message is worked out only if its topic has a subscriber. A thread sends them, and skips
    frames if the network is too slow, but no event.

    Args:
        frame: The TF frame of the camera's optical axes. By default, the one that its images name.
        space: "world" gives people in a frame on the floor, instead of the camera's. "map" gives
            the camera's, which TF places in the map.
        about: Its `ahead` is the predictions' horizon, by default 0.3 s.

    Raises:
        BonecastError: The ros extra is not installed, or one of ROS's variables is wrong.
    """

    is_live = is_stream = holds_events = True

    def __init__(
        self, *, frame: str | None = None, space: Space = "camera", about: About | None = None
    ) -> None:
        about = about or About()
        super().__init__("camera" if space == "map" else space, about.ahead)
        self._topics = Topics(about, frame)
        self._last: Scene | None = None
        self._publisher = _Publisher(dds.Node.shared())

    def _add(self, scene: Scene) -> None:
        self._last, publisher = scene, self._publisher
        kinds, frame, events = {}, list[tuple[str, bytes]](), list[tuple[str, bytes]]()
        # ROS's clock is the computer's, which no other camera's is.
        for message in self._topics.messages(scene, self._topics.header(scene, time.time_ns())):
            kinds[message.topic] = message.kind
            if message.topic in publisher.heard and (data := message.data()):
                (events if message.is_event else frame).append((message.topic, data))
        publisher.offer(kinds, frame, events)

    def _finish(self) -> None:
        try:
            if self._last and self._last.bodies:  # so that nobody stays behind, frozen
                self._add(self._last.replace(bodies=[], events=[]))
        finally:
            self._publisher.stop()


class _Publisher:
    """The thread that owns the topics.

    Attributes:
        heard: The topics that have subscribers.
    """

    def __init__(self, node: dds.Node) -> None:
        self.heard: frozenset[str] = frozenset()
        self._newest: deque[tuple[dict[str, str], list[tuple[str, bytes]]]] = deque(maxlen=1)
        self._events: deque[tuple[str, bytes]] = deque(maxlen=_MOST_EVENTS)
        self._changed, self._is_stopped = threading.Event(), False
        self._thread = threading.Thread(target=self._run, args=[node], name="ros", daemon=True)
        self._thread.start()

    def offer(
        self, kinds: dict[str, str], frame: list[tuple[str, bytes]], events: list[tuple[str, bytes]]
    ) -> None:
        """Returns at once. `kinds` are the types of the topics that should exist now."""
        self._events += events
        self._newest.append((kinds, frame))
        self._changed.set()

    def stop(self) -> None:
        self._is_stopped = True
        self._changed.set()
        self._thread.join(_GOODBYE)

    def _run(self, node: dds.Node) -> None:
        writers: dict[str, dds.Writer] = {}
        last_used: dict[str, float] = {}
        has_failed = False
        while True:
            is_last = self._is_stopped
            kinds, frame = self._newest.pop() if self._newest else ({}, [])
            frame = [self._events.popleft() for _ in range(len(self._events))] + frame
            try:
                for topic, kind in (SHARED_TOPICS | kinds).items():
                    if topic not in writers:
                        writers[topic] = node.writer(topic, kind, "reliable", _DEPTH)
                    last_used[topic] = now = time.monotonic()
                for topic, data in frame:
                    if topic in writers:
                        writers[topic].write(data)
                for topic in [t for t in writers if kinds and now - last_used[t] > _KEPT]:
                    del writers[topic], last_used[topic]
                self.heard = frozenset(t for t, one in writers.items() if one.has_subscribers)
            except Exception as error:
                if not has_failed:
                    has_failed = True
                    logging.getLogger("bonecast").warning(
                        f"Cannot publish to ROS ({error}). Tracking goes on."
                    )
            if is_last:
                return
            self._changed.wait(_POLL)
            self._changed.clear()
