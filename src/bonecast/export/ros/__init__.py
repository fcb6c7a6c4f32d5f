"""People as ROS 2 messages, on live topics or in a bag."""

from bonecast.export.ros.sender import RosSender

__all__ = ["RosSender"]
