"""A WebSocket server on a thread of its own, which gives each client the newest frame."""

import asyncio
import ipaddress
import logging
import re
import socket
import threading
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from http import HTTPStatus
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qs

from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from bonecast.events.log import Ongoing
from bonecast.export.formats.jsonl import dumps, frame_text
from bonecast.scene.scene import Event
from bonecast.system.errors import BonecastError

MAX_CLIENTS = 32
_MOST_EVENTS = 1000  # that wait for one client, which then loses the oldest
_BUFFER = 1 << 16  # bytes on their way to one client; more would make a slow one lag further
_GOODBYE = 0.5  # seconds that clients get to take the last frame

_quiet = logging.Logger("websockets")  # a client's bad request is not the installation's problem
_quiet.addHandler(logging.NullHandler())


class _Client:
    """What waits to be sent. A newer frame takes the place of the last, but events add up."""

    def __init__(self, connection: ServerConnection) -> None:
        assert connection.request
        query = parse_qs(connection.request.path.partition("?")[2], keep_blank_values=True)
        self.connection = connection
        self.wanted_mask = "mask" in query and ("index" if "index" in query["mask"] else "plain")
        self.frame: Mapping[str, Any] | None = None
        self.mask: bytes | None = None
        self.events: deque[Event] = deque(maxlen=_MOST_EVENTS)
        self.changed = asyncio.Event()


class Server:
    """Serves the example page and the stream on a listening socket, until `stop`.

    Args:
        header: Each client's first message.
        origins: Those of the pages to admit, besides this machine's.

    Attributes:
        clients: Those that are connected.
    """

    def __init__(
        self, listener: socket.socket, header: Mapping[str, Any], origins: set[str]
    ) -> None:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER)
        self._header, self._origins, self._ongoing = header, origins, Ongoing()
        self._page = files(__package__).joinpath("example.html").read_text("utf-8")
        self.clients: tuple[_Client, ...] = ()
        # The thread makes its own loop, since on Windows only that thread can close it.
        self._stopped, started = asyncio.Event(), Future[asyncio.AbstractEventLoop]()
        self._thread = threading.Thread(target=self._run, args=[listener, started], daemon=True)
        self._thread.start()
        self._loop = started.result()

    def publish(
        self, frame: Mapping[str, Any] | None, events: list[Event], masks: Mapping[str, bytes]
    ) -> None:
        """Returns at once. `frame` may be None while there are no clients."""
        self._loop.call_soon_threadsafe(self._offer, frame, events, masks)

    def stop(self, last: Mapping[str, Any] | None) -> None:
        """Send a last frame, in which all that is going on ends, and close."""

        def end() -> None:
            self._offer(last, self._ongoing.endings(), {})
            self._stopped.set()

        self._loop.call_soon_threadsafe(end)
        self._thread.join()

    def _offer(
        self, frame: Mapping[str, Any] | None, events: list[Event], masks: Mapping[str, bytes]
    ) -> None:
        self._ongoing.add(events)
        for client in self.clients:
            client.frame, client.mask = frame, masks.get(client.wanted_mask or "")
            client.events += events
            client.changed.set()

    def _run(self, listener: socket.socket, started: Future[asyncio.AbstractEventLoop]) -> None:
        try:
            with asyncio.Runner() as runner:
                started.set_result(runner.get_loop())
                runner.run(self._serve(listener))
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    async def _serve(self, listener: socket.socket) -> None:
        server = await serve(
            self._attend,
            sock=listener,
            process_request=self._screen,
            compression=None,
            max_size=_BUFFER,
            logger=_quiet,
        )
        await self._stopped.wait()
        server.close(close_connections=False)
        with suppress(TimeoutError):
            await asyncio.wait_for(server.wait_closed(), _GOODBYE)
        for client in self.clients:
            client.connection.transport.abort()

    def _screen(self, connection: ServerConnection, request: Request) -> Response | None:
        if "Upgrade" not in request.headers:
            response = connection.respond(HTTPStatus.OK, self._page)
            del response.headers["Content-Type"]
            response.headers["Content-Type"] = "text/html; charset=utf-8"
            return response
        host = ",".join(request.headers.get_all("Host"))
        # Programs other than browsers name no origin.
        for origin in request.headers.get_all("Origin"):
            if not is_admitted(origin, host, self._origins):
                reason = "Only this machine's pages may connect; see --websocket-origin.\n"
                return connection.respond(HTTPStatus.FORBIDDEN, reason)
        if len(self.clients) >= MAX_CLIENTS:
            reason = f"{MAX_CLIENTS} clients are connected already.\n"
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, reason)
        return None

    async def _attend(self, connection: ServerConnection) -> None:
        client = _Client(connection)
        self.clients += (client,)
        ongoing = [event.as_dict() for event in self._ongoing.beginnings()]
        sending = asyncio.create_task(self._send(client, {**self._header, "ongoing": ongoing}))
        try:
            with suppress(ConnectionClosed):
                async for _ in connection:  # nothing that a client says matters
                    pass
        finally:
            self.clients = tuple(other for other in self.clients if other is not client)
            sending.cancel()

    async def _send(self, client: _Client, header: Mapping[str, Any]) -> None:
        with suppress(ConnectionClosed):
            await client.connection.send(dumps(header))
            while client.changed.is_set() or not self._stopped.is_set():
                await client.changed.wait()
                client.changed.clear()
                frame, mask, client.frame = client.frame, client.mask, None
                if frame is not None:
                    events = [event.as_dict() for event in client.events]
                    client.events.clear()
                    await client.connection.send(
                        frame_text({**frame, "events": events, "mask": bool(mask)})
                    )
                    if mask:
                        await client.connection.send(mask)
            await client.connection.close()


_ORIGIN = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]*)://(?P<name>[a-z0-9_.-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?"
)


def checked_origins(origins: Iterable[str]) -> set[str]:
    """The origins as browsers spell them."""
    spelt = {origin: origin.lower().removesuffix("/") for origin in origins}
    for given, origin in spelt.items():
        if origin not in ("*", "null") and not _ORIGIN.fullmatch(origin):
            raise BonecastError(
                f"{given!r} is no origin; give `origins` like https://example.org, with no path"
            )
    return {re.sub(r"^(http:.*):80$|^(https:.*):443$", r"\1\2", one) for one in spelt.values()}


def is_admitted(origin: str, host: str, others: set[str]) -> bool:
    """Whether a page is from this machine, from the server itself, or among the `others`.

    Args:
        origin, host: The request's headers of those names.
    """
    if origin in others or "*" in others:
        return True
    if not (match := _ORIGIN.fullmatch(origin)) or match["scheme"] not in ("http", "https"):
        return False  # "null" is a page from a file, but any site can pose as one
    try:
        address = ipaddress.ip_address(match["name"].strip("[]"))
    except ValueError:  # any site can point its own name at this machine
        return match["name"] == "localhost"
    return address.is_loopback or origin == f"http://{host}"
