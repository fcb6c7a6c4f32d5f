"""Learn from labelled tracks which outcome is coming, and say so live."""

# Here, so that the command's help need not import Numba.
SURE = 0.7
"""The chance from which an outcome is called. Higher makes fewer false calls, and calls later."""
