"""One frame, as a page has chosen to show it. Places are in world space."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from io import BytesIO
from typing import Any

import numpy as np
from PIL.Image import Image

from bonecast.drawing.backdrops import COLOR_LAYERS, PART
from bonecast.drawing.picture import AHEAD, Look, paths
from bonecast.geometry import rigid
from bonecast.scene.body import Body
from bonecast.scene.floor import Floor
from bonecast.scene.motion import RADIUS_90
from bonecast.viewer.cloud import cloud, origin_of
from bonecast.viewer.entries import Entry, has_color, to_world
from bonecast.viewer.figures import meshes
from bonecast.viewer.playback import Playback
from bonecast.viewer.predictions import Method
from bonecast.viewer.server import Parts
from bonecast.viewer.session import Session
from bonecast.viewer.store import SceneStore

_PYRAMID = 0.2 * np.array([(0, 0, 0), (-1, -1, 1), (1, -1, 1), (1, 1, 1), (-1, 1, 1)])  # metres
_TRAIL, _TRAIL_STEP = 1200, 4  # frames of a camera's path that are shown, and between its points
_RECENT = 1.0  # seconds for which an event is shown


@dataclass(frozen=True, kw_only=True)
class Display:
    """The page's controls. See `Look` for those that it has too.

    Attributes:
        decays: For each method that has one, its decay.
        color: Give the points their colour.
        person: Whom to plot. By default the lowest id in view, which changes least.
    """

    ahead: float = AHEAD
    method: str = "learned"
    decays: dict[str, float] = field(default_factory=dict)
    layer: str = "depth"
    part: str = PART
    width: int | None = None
    ghost: bool = False
    mirror: bool = False
    points: bool = True
    color: bool = False
    mesh: bool = False
    uncertainty: bool = False
    person: int | None = None
    lettering: float = 0.0
    joint: str = "right_hand"
    angle: str = "right_elbow"

    def method_named(self, name: str | None = None) -> Method:
        """By default the chosen one."""
        return Method(name or self.method, self.decays.get(name or self.method))

    def without_color(self) -> "Display":
        return replace(
            self, color=False, layer="depth" if self.layer in COLOR_LAYERS else self.layer
        )

    @property
    def look(self) -> Look:
        return Look(
            layer=self.layer,
            part=self.part,
            ahead=self.ahead,
            ghost=self.ghost,
            mirror=self.mirror,
            width=self.width,
            upright=True,
            uncertainty=self.uncertainty and self.method == "learned",
            hands=True,
            lettering=self.lettering,
        )


def frame_parts(session: Session, position: int, display: Display, *, is_early: bool) -> Parts:
    """The frame's facts, its `POINT`s, and the camera's view as a JPEG.

    Any meshes follow: their faces as `<u2`, and the vertices of each body that `hasMesh` as `<f4`.

    Args:
        is_early: It stands in for a later frame, which is not tracked yet.
    """
    store, playback, watch_log = session.store, session.playback, session.watch_log
    entry = session.with_depth(store.entry(position))
    scene = session.predictions.scene(entry, display.method_named())
    floor = session.floor_of(entry)
    ground, seconds = floor or entry.ground, entry.seconds
    (pose,) = to_world(scene, ground, [scene])
    skins = meshes(scene) if display.mesh else {}
    facts = {
        "position": position,
        "isEarly": is_early,
        "index": scene.index,
        "seconds": seconds,
        "next": None if position + 1 == store.count else store.entry(position + 1).seconds,
        "hasFloor": floor is not None,
        "pitch": ground.pitch,
        "cameras": _cameras(playback, entry, pose),
        "trail": _trail(store, entry, ground),
        "origin": plain(origin_of(pose)),
        "bodies": [
            _body(body, entry, pose, display) | {"hasMesh": body.id in skins}
            for body in scene.bodies
        ],
        "events": _recent_events(session, entry),
        "occupied": watch_log.timeline.occupied_zones(seconds),
    }
    points = b""
    if display.points:
        points = cloud(
            scene,
            pose,
            entry.colours,
            has_floor=floor is not None,
            in_color=display.color,
            without_people=display.mesh,
        ).tobytes()
    camera_view(session, entry, display).save(jpeg := BytesIO(), "jpeg", quality=90)
    faces = [mesh.faces.astype("<u2") for mesh in skins.values()][:1]  # the same for everybody
    vertices = [rigid.apply(pose, mesh.vertices).astype("<f4") for mesh in skins.values()]
    return Parts(facts, [points, jpeg.getvalue(), *(each.tobytes() for each in faces + vertices)])


def camera_view(
    session: Session, entry: Entry, display: Display, people: Sequence[int] | None = None
) -> Image:
    """With each person's latest event. By default it has everybody."""
    scene = session.predictions.scene(entry, display.method_named())
    floor = session.floor_of(entry) or (None if scene.views else entry.ground)
    bodies = [body for body in scene.bodies if not people or body.id in people]
    notes = {event["person"]: event["words"] for event in _recent_events(session, entry)}
    look = replace((display if has_color(scene) else display.without_color()).look, notes=notes)
    return session.playback.picture(scene.replace(bodies=bodies, floor=floor), look, entry.colours)


def plain(numbers: np.ndarray, digits: int = 4) -> Any:
    """Lists of rounded floats for JSON, with None for what is missing."""
    return np.where(np.isfinite(numbers), np.round(numbers, digits), np.array(None)).tolist()


def _recent_events(session: Session, entry: Entry) -> list[dict[str, Any]]:
    session.watch_log.wait(entry.position)
    return session.events(entry.seconds - _RECENT, entry.seconds, is_joined=False)


def _body(body: Body, entry: Entry, pose: np.ndarray, display: Display) -> dict[str, Any]:
    facts = {
        "id": body.id,
        "colour": entry.colours[body.id],
        "joints": plain(rigid.apply(pose, body.positions)),
        "seen": body.seen.tolist(),
        "handsClosed": plain(body.hands_closed),
        "chances": entry.chances.get(body.id, {}),
    }
    if display.ahead and body.motion:
        facts["paths"] = plain(rigid.apply(pose, paths(body, display.ahead)).swapaxes(0, 1))
        if display.look.uncertainty:
            covariances = body.forecast(display.ahead).covariances
            turned = pose[:3, :3] @ covariances @ pose[:3, :3].T
            facts["regions"] = plain(RADIUS_90**2 * turned, 6)
    return facts


def _trail(store: SceneStore, entry: Entry, ground: Floor) -> list[list[float]]:
    """Where the camera has lately been, up to where it is. Empty if it has never moved."""
    if entry.scene.travel is None:
        return []
    earlier = range(0, entry.position, _TRAIL_STEP)[-_TRAIL // _TRAIL_STEP :]
    scenes = [store.entry(position).scene for position in earlier if position >= store.first]
    return plain(to_world(entry.scene, ground, [*scenes, entry.scene])[:, :3, 3], 3)


def _cameras(playback: Playback, entry: Entry, world: np.ndarray) -> list[dict[str, Any]]:
    """Each as a pyramid: its place, and then the corners of its field of view."""
    cameras, views = [], entry.scene.views
    for n, pose in enumerate(playback.poses):
        frame = views[n].frame if views else None
        lens = frame.camera if frame else playback.camera
        pyramid = _PYRAMID * (lens.width / lens.fx / 2, lens.height / lens.fy / 2, 1)
        trouble = views and ("has moved" if views[n].is_moved else not frame and "has no frame")
        cameras.append(
            {
                "name": "camera" if len(playback.poses) == 1 else f"camera {n}",
                "trouble": trouble or None,
                "pyramid": plain(rigid.apply(world @ pose, pyramid)),
            }
        )
    return cameras
