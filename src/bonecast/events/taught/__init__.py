"""Gestures that users teach by showing them, matched by dynamic time warping."""
