"""A z-buffer that draws depth and a tag for each pixel."""

import numpy as np

from bonecast.jit import kernel
from bonecast.scene.camera import Camera
from bonecast.scene.skeleton import PART_COUNT
from bonecast.train.synth.meshes import Mesh

# A person's tags are `(number + 1) * PART_COUNT + part`. Those below are not people.
SHELL, OBJECT, GLASS = 0, 1, 2
UNDECIDED = 3  # somebody in a mirror, whom one frame cannot tell from a person
_NEAREST = 0.05


def person_tags(number: int, parts: np.ndarray) -> np.ndarray:
    return np.where(parts > 0, (number + 1) * PART_COUNT + parts, OBJECT).astype(np.uint8)


def tag_parts(tags: np.ndarray) -> np.ndarray:
    return np.where(tags >= PART_COUNT, tags % PART_COUNT, 0).astype(np.uint8)


def tag_people(tags: np.ndarray) -> np.ndarray:
    """Each pixel's person, counted from 0, or -1."""
    return (tags // PART_COUNT).astype(np.int8) - 1


class Canvas:
    """What a pinhole camera at `position` sees. `turn` takes world directions to the camera's."""

    def __init__(self, camera: Camera, position: np.ndarray, turn: np.ndarray) -> None:
        self.camera, self.position, self.turn = camera, position, turn
        self.nearness = np.zeros((camera.height, camera.width), dtype=np.float32)  # 1 / depth
        self.tags = np.full(self.nearness.shape, SHELL, dtype=np.uint8)
        self._drawn: list[tuple[Mesh, np.ndarray]] = []
        self._lens = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])

    def to_camera(self, points: np.ndarray) -> np.ndarray:
        return (points - self.position) @ self.turn.T

    def draw(self, mesh: Mesh, tags: np.ndarray | int) -> None:
        projective = (mesh.vertices - self.position) @ (self._lens @ self.turn).T
        face_tags = np.full(len(mesh.faces), tags, dtype=np.uint8)
        draw_triangles(projective, mesh.faces, face_tags, self.nearness, self.tags)
        self._drawn.append((mesh, face_tags))

    def reflect(self, point: np.ndarray, normal: np.ndarray, shines: np.ndarray, tag: int) -> None:
        """In the pixels that `shines` marks, show what a plane mirrors. People in it get `tag`."""
        flip = np.eye(3) - 2 * np.outer(normal, normal)
        image = Canvas(self.camera, point + flip @ (self.position - point), self.turn @ flip)
        for mesh, tags in self._drawn:
            ahead = ((mesh.vertices - point) @ normal > 0.02)[mesh.faces].any(axis=1)
            image.draw(Mesh(mesh.vertices, mesh.faces[ahead]), tags[ahead])
        shines = shines & (image.nearness < self.nearness)
        self.nearness[shines] = image.nearness[shines]
        self.tags[shines] = np.where(image.tags[shines] >= PART_COUNT, tag, OBJECT)


@kernel
def draw_triangles(
    vertices: np.ndarray,
    faces: np.ndarray,
    face_tags: np.ndarray,
    nearness: np.ndarray,
    tags: np.ndarray,
) -> None:
    """Draw both sides of triangles whose vertices are `(column * z, row * z, z)`.

    The edge tests work on these undivided coordinates, so a triangle that reaches behind the
    camera needs no clipping.
    """
    height, width = nearness.shape
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, az = vertices[a, 0], vertices[a, 1], vertices[a, 2]
        bx, by, bz = vertices[b, 0], vertices[b, 1], vertices[b, 2]
        cx, cy, cz = vertices[c, 0], vertices[c, 1], vertices[c, 2]
        if max(az, bz, cz) < _NEAREST:
            continue
        left, right, top, bottom = 0, width - 1, 0, height - 1
        if min(az, bz, cz) > _NEAREST:
            left = max(left, int(np.ceil(min(ax / az, bx / bz, cx / cz))))
            right = min(right, int(np.floor(max(ax / az, bx / bz, cx / cz))))
            top = max(top, int(np.ceil(min(ay / az, by / bz, cy / cz))))
            bottom = min(bottom, int(np.floor(max(ay / az, by / bz, cy / cz))))
            if left > right or top > bottom:
                continue
        volume = ax * (by * cz - bz * cy) + ay * (bz * cx - bx * cz) + az * (bx * cy - by * cx)
        if abs(volume) < 1e-9:
            continue
        # Each vertex's share of a pixel, divided by depth, is linear in column and row.
        a_x, a_y, a_1 = by * cz - bz * cy, bz * cx - bx * cz, bx * cy - by * cx
        b_x, b_y, b_1 = cy * az - cz * ay, cz * ax - cx * az, cx * ay - cy * ax
        c_x, c_y, c_1 = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
        scale, tag = 1 / volume, face_tags[face]
        for row in range(top, bottom + 1):
            a_0, b_0, c_0 = a_y * row + a_1, b_y * row + b_1, c_y * row + c_1
            row_nearness, row_tags = nearness[row, left : right + 1], tags[row, left : right + 1]
            for step in range(len(row_nearness)):
                share_a = (a_x * (left + step) + a_0) * scale
                share_b = (b_x * (left + step) + b_0) * scale
                share_c = (c_x * (left + step) + c_0) * scale
                near = share_a + share_b + share_c
                inside = (share_a >= -1e-9) & (share_b >= -1e-9) & (share_c >= -1e-9)
                if inside & (near > row_nearness[step]):
                    row_nearness[step] = near
                    row_tags[step] = tag
