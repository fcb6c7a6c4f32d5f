"""The camera's view with skeletons and predictions, as pictures and films. Needs no display."""

from bonecast.drawing.backdrops import LAYERS
from bonecast.drawing.picture import draw

__all__ = ["LAYERS", "draw"]
