"""Against another implementation of both ROS 2's messages and DDS: rclpy, on Fast DDS."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import bonecast
from tests.helpers.demo_clip import DEMO, demo_frame

pytestmark = pytest.mark.rclpy

PEER = Path(__file__).parents[2] / "helpers" / "ros_peer.py"
LOOPBACK = "<locator><udpv4><address>127.0.0.1</address></udpv4></locator>"
# With a list of its own for unicast and none for multicast, Fast DDS uses no multicast.
PROFILE = f"""<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com">
<transport_descriptors><transport_descriptor>
  <transport_id>loopback</transport_id><type>UDPv4</type>
  <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
</transport_descriptor></transport_descriptors>
<participant profile_name="peer" is_default_profile="true"><rtps>
  <useBuiltinTransports>false</useBuiltinTransports>
  <userTransports><transport_id>loopback</transport_id></userTransports>
  <builtin>
    <metatrafficUnicastLocatorList>{LOOPBACK}</metatrafficUnicastLocatorList>
    <initialPeersList>{LOOPBACK}</initialPeersList>
  </builtin>
</rtps></participant>
</profiles>"""


def test_depth_from_rclpy_comes_back_as_people(command, tmp_path):
    if not (python := os.environ.get("BONECAST_RCLPY")):
        pytest.skip("BONECAST_RCLPY does not name a Python that has rclpy")
    frame, truth = demo_frame()
    bonecast.Tracker().warm_up()
    np.save(tmp_path / "frames.npy", [frame.depth])
    (tmp_path / "profile.xml").write_text(PROFILE)
    variables = {
        "HOME": str(tmp_path),
        "ROS_DOMAIN_ID": os.environ["ROS_DOMAIN_ID"],
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",  # which leaves it to the profile
        "FASTDDS_DEFAULT_PROFILES_FILE": str(tmp_path / "profile.xml"),
    }
    lens = [
        str(getattr(bonecast.open_depth(DEMO).camera, name)) for name in ("fx", "fy", "cx", "cy")
    ]
    with (tmp_path / "heard").open("w") as heard:
        peer = subprocess.Popen(
            [python, PEER, tmp_path / "frames.npy", *lens], env=variables, stdout=heard
        )
        try:
            run = command("track", "ros:/cam/depth/image_raw", "--ros", "--end", 3)
        finally:
            peer.kill()
            peer.wait()
    assert (run.code, run.out) == (0, ""), run.err
    lines = [json.loads(line) for line in (tmp_path / "heard").read_text().split("\n")[:-1]]
    assert {(stamp - 1_800_000_000_123_456_789) % 33_333_333 for _, stamp, _, _ in lines} == {0}
    first = {kind: rest for kind, _, *rest in reversed(lines)}
    assert first["position"][0] == first["markers"][0] == "cam_optical"
    hips = truth[0][[8, 16]].mean(axis=0)
    np.testing.assert_allclose(first["position"][1], hips, atol=0.08)
    assert {"bones0", "predicted0", "bones1", "names1"} <= first["markers"][1].keys()
    assert "l_elbow_b0" in first["joints"][1]
