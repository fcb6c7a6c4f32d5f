"""The writer whose destination is every connected page."""

import io
import logging
from collections.abc import Iterable

from PIL import Image

from bonecast.export.formats.jsonl import frame_entry, header_entry
from bonecast.export.websocket.server import Server, checked_origins
from bonecast.export.writer import Writer
from bonecast.scene.scene import Scene, Space
from bonecast.scene.track import About
from bonecast.system.sockets import is_loopback, listen, local_url


class WebSocketSender(Writer):
    """Sends each client the lines of JSON Lines, and never waits: a slow one skips frames.

    Args:
        port: 0 takes any free one.
        host: The address to listen on.
        origins: Those of the pages to admit besides this machine's, like "https://example.org".
        about, with_orientations: As for JSON Lines.

    Attributes:
        url: That of the example page.

    Raises:
        BonecastError: The port is busy, or the host is not this machine.
    """

    is_live = is_stream = holds_floor = holds_events = True

    def __init__(
        self,
        port: int,
        *,
        host: str = "127.0.0.1",
        origins: Iterable[str] = (),
        about: About | None = None,
        space: Space = "camera",
        with_orientations: bool = False,
    ) -> None:
        about, admitted = about or About(), checked_origins(origins)
        super().__init__(space, about.ahead)
        self._with_orientations = with_orientations
        self._last: Scene | None = None
        listener = listen(host, port, ("websocket_host", "websocket"))
        self.url = local_url(listener)
        if not is_loopback(listener):
            logging.getLogger("bonecast").warning(
                f"Anybody who can reach {host} can watch the WebSocket, with no password"
            )
        self._server = Server(listener, header_entry(about, self.space), admitted)

    def _add(self, scene: Scene) -> None:
        clients, self._last = self._server.clients, scene
        frame = frame_entry(scene, self.ahead, self._with_orientations) if clients else None
        wanted = {client.wanted_mask for client in clients if client.wanted_mask and scene.frame}
        masks = {kind: _mask_png(scene, kind) for kind in wanted}
        if frame or scene.events:
            self._server.publish(frame, scene.events, masks)

    def _finish(self) -> None:
        last = self._last and self._last.replace(bodies=[], index=self._last.index + 1)
        self._server.stop(frame_entry(last) if last else None)


def _mask_png(scene: Scene, kind: str) -> bytes:
    file = io.BytesIO()
    mask = (scene.body_index + 1).astype("u1") if kind == "index" else scene.mask
    Image.fromarray(mask).save(file, "png", compress_level=1)
    return file.getvalue()
