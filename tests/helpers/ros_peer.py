"""A ROS 2 node on rclpy and Fast DDS, for a Python of its own. It imports nothing of ours.

It plays the camera, with the frames of an .npy file, and prints a line of JSON for each message
that it gets. Usage: ros_peer.py FRAMES.npy FX FY CX CY
"""

import json
import sys
from array import array
from itertools import count

import numpy as np
import rclpy
from geometry_msgs.msg import PointStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image, JointState
from visualization_msgs.msg import MarkerArray

FIRST_STAMP, STEP = 1_800_000_000_123_456_789, 33_333_333


def main():
    frames, (fx, fy, cx, cy) = np.load(sys.argv[1]), map(float, sys.argv[2:])
    rclpy.init()
    node = rclpy.create_node("peer", start_parameter_services=False, enable_rosout=False)
    images = node.create_publisher(Image, "/cam/depth/image_raw", qos_profile_sensor_data)
    infos = node.create_publisher(CameraInfo, "/cam/depth/camera_info", 10)
    numbers, (height, width) = count(), frames.shape[1:]

    def publish():
        number = next(numbers)
        image = Image(height=height, width=width, encoding="16UC1", step=2 * width)
        stamp = image.header.stamp
        stamp.sec, stamp.nanosec = divmod(FIRST_STAMP + number * STEP, 10**9)
        image.header.frame_id = "cam_optical"
        image.data = array("B", frames[number % len(frames)].tobytes())
        matrix = [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0]
        infos.publish(CameraInfo(header=image.header, height=height, width=width, k=matrix))
        images.publish(image)

    def say(kind, header, value):
        stamp = header.stamp.sec * 10**9 + header.stamp.nanosec
        print(json.dumps([kind, stamp, header.frame_id, value]), flush=True)

    def markers(message):
        counts = {f"{one.ns}{one.id}": len(one.points) for one in message.markers}
        say("markers", message.markers[0].header, counts)

    def position(message):
        say("position", message.header, [getattr(message.point, axis) for axis in "xyz"])

    def joints(message):
        say("joints", message.header, list(message.name))

    node.create_subscription(MarkerArray, "/bonecast/markers", markers, 10)
    node.create_subscription(PointStamped, "/humans/bodies/b0/position", position, 10)
    node.create_subscription(JointState, "/humans/bodies/b0/joint_states", joints, 10)
    node.create_timer(STEP / 1e9, publish)
    rclpy.spin(node)


if __name__ == "__main__":
    main()
