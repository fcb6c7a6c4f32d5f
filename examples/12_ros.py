"""Publish people to ROS 2 on this machine, write them to a bag too, and list that bag's topics.

python examples/12_ros.py [RECORDING or ros:/TOPIC]
"""

import sys
from importlib.resources import files
from pathlib import Path

from rosbags.highlevel import AnyReader

import bonecast
from bonecast.export import open_writer
from bonecast.export.ros import RosSender

source = sys.argv[1] if sys.argv[1:] else str(files("bonecast") / "data" / "demo")

tracker = bonecast.Tracker()
with (
    bonecast.open_depth(source, end=3) as recording,
    RosSender() as topics,
    open_writer("people.mcap") as bag,
):
    for frame in recording:
        scene = tracker.update(frame)
        topics.add(scene)
        bag.add(scene)

with AnyReader([Path("people.mcap")]) as reader:
    for topic, about in reader.topics.items():
        print(f"{about.msgcount} messages on {topic}")
