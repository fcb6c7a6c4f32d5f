"""Skeletons over Open Sound Control."""

from bonecast.export.osc.sender import OscSender

__all__ = ["OscSender"]
