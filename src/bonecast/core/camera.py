"""`bonecast.Camera`, at the path that scripts written for 0.2 import."""

from bonecast.scene.camera import Camera as Camera
