"""Find each frame a floor, for whatever works in world space."""

import logging
from collections import deque
from collections.abc import Iterator

from bonecast.floor.stance import Stance
from bonecast.scene.floor import Floor
from bonecast.scene.scene import Scene
from bonecast.system.errors import BonecastError

_SETTLING = 1.0  # seconds for which the first floor may still be corrected
_STANDING_POSES = 60  # enough to go by, if no floor has shown
_MOST_WAITING = 900  # frames
_FIX = (
    "give the camera's height and pitch as `floor`, with its roll if it is turned, "
    "or use `space='camera'`"
)

_log = logging.getLogger("bonecast")


class Grounding:
    """Holds the first frames back until the floor is known, so that they get it too.

    If no floor shows, it goes by how people stand, and says so.

    Args:
        floor: One that is known to show later, for the frames before it.
        stills: The frames are unrelated, so none can borrow another's floor.

    Attributes:
        floor: The best floor so far, in the room's axes.
    """

    def __init__(self, floor: Floor | None = None, *, stills: bool = False) -> None:
        self.floor = None if stills else floor
        self._stills = stills
        self._stance = Stance()
        self._waiting: deque[Scene] = deque()
        self._found_at: float | None = None
        self._said: set[str] = set()

    @property
    def is_waiting(self) -> bool:
        """Whether any frames are held back."""
        return bool(self._waiting)

    def watch(self, scene: Scene) -> None:
        """Learn what a frame says of the floor."""
        if self._stills:
            self.floor, self._stance = None, Stance()
        if scene.floor:
            self.floor = scene.start_floor or self.floor or scene.floor
            self._found_at = scene.time if self._found_at is None else self._found_at
        elif self.floor is None and scene.space != "world":
            for body in scene.in_room().bodies:
                self._stance.add(body.positions, body.seen)
            if self._stills or len(self._stance) >= _STANDING_POSES:
                self._go_by_stance()
        elif self._found_at is not None and scene.bodies:
            self._say("The floor was lost, as if the camera had moved. Keeping the last one.")

    def under(self, scene: Scene) -> Scene:
        """The scene on the best floor so far. A camera that has travelled keeps its own."""
        is_own = scene.travel is not None and scene.floor
        return scene if is_own else scene.with_start_floor(self.floor)

    def release(self, scene: Scene) -> Iterator[Scene]:
        """The frames that can now be written, after `watch` has had this one."""
        if scene.space == "world" or not (scene.bodies or self._waiting):
            yield scene
            return
        settled = self._found_at is None or scene.time - self._found_at >= _SETTLING
        is_due = (self.floor and settled) or self._stills or len(self._waiting) + 1 >= _MOST_WAITING
        self._waiting.append(scene if is_due else scene.without_frame())
        if is_due:
            yield from self.flush()

    def flush(self) -> Iterator[Scene]:
        """The frames still held.

        Raises:
            BonecastError: There are some, and nothing tells where the floor is.
        """
        if self._waiting and not self.floor:
            self._go_by_stance()
        if self._waiting and not self.floor:
            first, last = self._waiting[0].index, self._waiting[-1].index
            self._waiting.clear()
            where = f"frame {first}" if first == last else f"frames {first} to {last}"
            raise BonecastError(
                f"world space needs the floor, but neither it nor anybody standing on it shows "
                f"in {where}; {_FIX}"
            )
        while self._waiting:
            yield self.under(self._waiting.popleft())

    def report_wait(self, silence: str = "Nothing is sent in world space") -> None:
        """Say, once, why a live output is silent."""
        if not self.floor:
            self._say(
                f"{silence} until the floor, or somebody standing on it, is in view. "
                "To start at once, give the camera's height and pitch as `floor`."
            )

    def _go_by_stance(self) -> None:
        self.floor = floor = self._stance.floor()
        if floor:
            self._say(
                "No floor shows, so it is estimated from how people stand, and may be several "
                "degrees off. If you know the camera's place, give it in place of ",
                f"`floor={floor.height:.2f},{floor.pitch:z.1f},{floor.roll:z.1f}`",
            )

    def _say(self, message: str, detail: str = "") -> None:
        if message not in self._said:
            self._said.add(message)
            _log.warning(message + detail)
