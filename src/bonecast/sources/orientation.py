"""Turn images upright and un-mirror them, with their cameras."""

from dataclasses import dataclass, replace

import numpy as np

from bonecast.geometry import rigid
from bonecast.geometry.rotations import Z, matrix_about
from bonecast.scene.camera import Camera
from bonecast.scene.registration import PlacedCamera
from bonecast.system.errors import BonecastError


@dataclass(frozen=True)
class Orientation:
    """Flip left and right if `mirror`, and then turn clockwise by `rotate` degrees."""

    rotate: int = 0
    mirror: bool = False

    def __post_init__(self) -> None:
        if self.rotate not in (0, 90, 180, 270, -90):
            raise BonecastError(
                f"`rotate` is {self.rotate!r}; give 90, 180 or 270, "
                "the clockwise turn that makes the image upright"
            )

    @property
    def _turns(self) -> int:
        return int(self.rotate) // 90 % 4

    @property
    def _turn(self) -> np.ndarray:
        """From the turned camera's axes to the camera's."""
        return rigid.compose(matrix_about(Z, -90 * self._turns), (0, 0, 0))

    def image(self, pixels: np.ndarray) -> np.ndarray:
        flipped = pixels[:, ::-1] if self.mirror else pixels
        return np.ascontiguousarray(np.rot90(flipped, -self._turns) if self.rotate else flipped)

    def pose(self, pose: np.ndarray | None) -> np.ndarray | None:
        """That of the turned camera. A mirrored image's pose is the true camera's already."""
        if pose is None or not self._turns:
            return pose
        return pose @ self._turn

    def placed(self, view: PlacedCamera) -> PlacedCamera:
        """A second camera, whose image is flipped and turned as the first's is."""
        to_stored = np.diag([-1.0 if self.mirror else 1, 1, 1, 1]) @ self._turn
        return PlacedCamera(self.camera(view.camera), to_stored.T @ view.pose @ to_stored)

    def camera(self, camera: Camera) -> Camera:
        if self.mirror:
            camera = _flipped(camera)
        for _ in range(self._turns):
            camera = _flipped(_transposed(camera))
        return camera


# The tangential terms (p2, p1) form a vector in the image, and so move as (x, y) does.
def _flipped(camera: Camera) -> Camera:
    if (terms := camera.distortion) and not camera.fisheye:
        terms = (*terms[:3], 0 - terms[3], *terms[4:])
    return replace(camera, cx=camera.width - 1 - camera.cx, distortion=terms)


def _transposed(camera: Camera) -> Camera:
    if (terms := camera.distortion) and not camera.fisheye:
        terms = (*terms[:2], terms[3], terms[2], *terms[4:])
    return replace(
        camera,
        width=camera.height,
        height=camera.width,
        fx=camera.fy,
        fy=camera.fx,
        cx=camera.cy,
        cy=camera.cx,
        distortion=terms,
    )
