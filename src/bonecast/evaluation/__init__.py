"""Measure a tracker's accuracy and speed."""
