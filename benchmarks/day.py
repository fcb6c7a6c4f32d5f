"""Simulate a day of an installation, and report its memory and its time a frame, hour by hour.

    python benchmarks/day.py [--hours 24] [--fps 30] [--tells MODEL]

Made-up visitors stand in for the search of the depth image. All that keeps state is real: the
camera's clock, ids, smoothing, forecasts, the floor, events, zones, OSC and a WebSocket with a
client. The clock wraps like a Kinect v1's, and the camera is unplugged twice an hour.

Then the whole tracker runs on the demo clip, to and fro without a reset, for the state of the
search. Memory is the resident size, so this needs Linux.
"""

import argparse
import gc
import mmap
import socket
import sys
import threading
from collections import Counter, deque
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from time import thread_time
from types import SimpleNamespace

import numpy as np
from websockets.sync.client import connect

import bonecast
from bonecast.cli.options import DEMO
from bonecast.export import Outputs
from bonecast.export.osc import OscSender
from bonecast.export.websocket import WebSocketSender
from bonecast.kinematics import REST_POSE
from bonecast.sources.live.feed import SteadyClock
from bonecast.tracking.view import measurements_from

WRAP = 2**32 / 60e6  # seconds
UNPLUGGED_EVERY, UNPLUGGED_FOR = 1800, 20  # seconds
VISITORS_AN_HOUR, VISIT = 125, 6.0  # seconds each
FLOOR = bonecast.Floor(1.25, 5)
ARM = [bonecast.JOINTS.index(f"right_{name}") for name in ("elbow", "wrist", "hand")]


def visitor(seconds: float, size: float, distance: float) -> np.ndarray:
    """Somebody who crosses the view, waving."""
    pose, angle = REST_POSE.copy(), 0.5 * np.sin(9 * seconds)
    pose[ARM[1:]] = pose[ARM[0]] + np.outer([0.24, 0.32], [np.sin(angle), np.cos(angle), 0])
    return FLOOR.to_camera(size * pose + (3 * seconds / VISIT - 1.5, 0, -distance))


def made_up_hour(hour: int, fps: float, clock: SteadyClock) -> Iterator[tuple[float, list]]:
    """Each frame's time, as the camera's clock gives it, and its skeletons."""
    rng = np.random.default_rng(hour)
    starts = np.sort(rng.uniform(0, 3600 - VISIT, VISITORS_AN_HOUR)).tolist()
    coming = deque((start, rng.uniform(0.7, 1.15), rng.uniform(2, 4.5)) for start in starts)
    present: list[tuple[float, float, float]] = []
    for n in range(round(3600 * fps)):
        now = n / fps
        while coming and coming[0][0] <= now:
            present.append(coming.popleft())
        present = [one for one in present if now - one[0] < VISIT]
        since_plugged = now % UNPLUGGED_EVERY - UNPLUGGED_FOR
        if since_plugged < 0:
            clock.restart()
        else:
            time = clock.time(since_plugged % WRAP, 3600 * hour + now, fps, WRAP)
            yield time, [visitor(now - start, *rest) for start, *rest in present]


def report(label: str, frames: int, start: float) -> None:
    spent = 1e6 * (thread_time() - start) / frames
    gc.collect()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    blocks = sys.getallocatedblocks()
    print(f"{label}: {resident / 1e6:.1f} MB, {blocks} objects, {spent:.0f} us a frame", flush=True)


def day(options: argparse.Namespace, room: bonecast.DepthFrame) -> None:
    tracker, clock, counts = bonecast.Tracker(follow=False), SteadyClock(), Counter()
    skeletons: list[np.ndarray] = []
    tracker._sources[0] = [
        SimpleNamespace(
            is_due=lambda: True,
            measure=lambda: measurements_from(skeletons, 0.9, True, 9.0),
            weigh=lambda _: 0.0,
        )
    ]
    zones = [
        bonecast.Zone("middle", x=(-0.5, 0.5)),
        bonecast.Zone("high", y=(1.6, 3), joint="hand"),
    ]
    watchers = [bonecast.Zones(zones), *([bonecast.Tells(options.tells)] if options.tells else [])]
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as patch:
        patch.bind(("127.0.0.1", 0))
        pages = WebSocketSender(0)
        page = connect(pages.url.replace("http", "ws"), proxy=None)
        threading.Thread(target=deque, args=[page, 0]).start()
        with Outputs([pages, OscSender(f"127.0.0.1:{patch.getsockname()[1]}")]) as outputs:
            for hour in range(options.hours):
                start, before = thread_time(), counts["frames"]
                for time, skeletons[:] in made_up_hour(hour, options.fps, clock):
                    scene = tracker.update(bonecast.DepthFrame(room.depth, room.camera, time))
                    for watcher in watchers:
                        scene = watcher.watch(scene)
                    outputs.add(scene)
                    counts.update(["frames", *(event.name for event in scene.events)])
                report(f"Hour {hour + 1}", counts["frames"] - before, start)
    print(f"The clock ends at {time:.1f} s. Counts: {dict(counts)}")


def search(options: argparse.Namespace, clip: list[bonecast.DepthFrame]) -> None:
    tracker, frames, part = bonecast.Tracker(), cycle(clip + clip[-2:0:-1]), options.searched // 5
    for first in range(0, 5 * part, part):
        start = thread_time()
        for n, frame in zip(range(first, first + part), frames, strict=False):
            _ = tracker.update(bonecast.DepthFrame(frame.depth, frame.camera, 1e6 + n / 30)).events
        report(f"{first + part} frames of depth", part, start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=24)
    parser.add_argument("--fps", type=float, default=30)
    parser.add_argument("--tells", type=Path, help="a tell model to watch with too")
    parser.add_argument("--searched", type=int, default=30_000, help="frames of depth")
    options, clip = parser.parse_args(), list(bonecast.open_depth(DEMO))
    bonecast.Tracker.warm_up()
    day(options, clip[0])
    search(options, clip)


if __name__ == "__main__":
    main()
