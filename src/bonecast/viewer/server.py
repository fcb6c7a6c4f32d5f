"""A small web server that is private: for its own page, and those who have its secret address.

GET gives the page's files, and nothing else. Everything else is a POST of JSON to `/api/NAME`.
The page and each call need `?token=SECRET`. A cookie would not do, since a browser sends it to
every port of the machine.
"""

import inspect
import ipaddress
import json
import re
import secrets
import select
import shutil
import socket
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import quote

from bonecast.system.errors import BonecastError
from bonecast.system.sockets import is_loopback, listen, local_url

_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_TYPES |= {".svg": "image/svg+xml"}
_HEADERS = {
    # The page loads nothing from elsewhere, and no other page can frame it. It frames a report,
    # which has its style within it.
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; "
    "frame-src blob:; style-src 'self' 'unsafe-inline'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_HOST = re.compile(r"\[?(.*?)\]?(:[0-9]+)?")
_LONGEST_REQUEST = 100_000  # bytes


class Parts(NamedTuple):
    """An answer with bytes beside its JSON. Each part is sent after its length, as a `<u4`."""

    facts: Any
    blobs: list[bytes]


class Attachment(NamedTuple):
    """An answer that is a file, which `make` writes in an empty folder that is then deleted.

    `make` also gets a function to call now and then, which raises once nobody waits for the file.
    """

    make: Callable[[Path, Callable[[], None]], Path]


class PrivateServer(ThreadingTCPServer):
    """Listens on exactly this address, or on any free port for 0, and prints nothing.

    Attributes:
        url: Where a browser on this machine finds the page, with the secret.
        visited: Set once somebody has used that address.
        is_local: Whether only this machine can reach it.

    Raises:
        BonecastError: The port is busy, or the host is not this machine.
    """

    daemon_threads = True

    def __init__(self, host: str, port: int) -> None:
        listener = listen(host, port)
        super().__init__(listener.getsockname()[:2], _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.port, machine = listener.getsockname()[1], socket.gethostname().lower()
        self.names = {"localhost", host.lower(), machine, f"{machine}.local"}
        self.secret, self.visited = f"token={secrets.token_hex(16)}", threading.Event()
        self.url, self.is_local = f"{local_url(listener)}/?{self.secret}", is_loopback(listener)
        self.files = {f"/{file.name}": file for file in _PAGE.iterdir() if file.suffix in _TYPES}
        self.files["/"] = self.files.pop("/index.html")
        self.calls: Mapping[str, Callable[..., Any]] = {}
        self.explain: Callable[[Exception], str] = str
        self.is_serving = False

    def start(
        self, calls: Mapping[str, Callable[..., Any]], explain: Callable[[Exception], str] = str
    ) -> None:
        """Answer on threads of its own until `stop`.

        Args:
            calls: Each takes a request's JSON as keywords, and gives plain data, `Parts` or an
                `Attachment`.
            explain: Words for the page, for a `BonecastError` or `OSError` that one raises.
        """
        self.calls, self.explain, self.is_serving = calls, explain, True
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def stop(self) -> None:
        if self.is_serving:
            self.is_serving = False
            self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # as when a page is closed
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: PrivateServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if self._is_admitted(needs_secret=path == "/"):  # the other files are the package's own
            if file := self.server.files.get(path):
                self._send(file.read_bytes(), f"{_TYPES[file.suffix]}; charset=utf-8")
            else:
                self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")

    def do_POST(self) -> None:
        if not self._is_admitted(needs_secret=True):
            return
        name = self.path.partition("?")[0].removeprefix("/api/")
        if (call := self.server.calls.get(name)) is None:
            return self._refuse(HTTPStatus.NOT_FOUND, "There is no such call.")
        try:
            length = int(self.headers.get("Content-Length", ""))
            if not 0 <= length <= _LONGEST_REQUEST:
                raise ValueError(f"it must have at most {_LONGEST_REQUEST} bytes")
            arguments = json.loads(self.rfile.read(length))
            inspect.signature(call).bind(**arguments)
        except (TypeError, ValueError) as error:
            return self._refuse(HTTPStatus.BAD_REQUEST, f"The request is wrong: {error}.")
        try:
            self._answer(call(**arguments))
        except ConnectionError:
            raise
        except (BonecastError, OSError) as error:
            self._refuse(HTTPStatus.BAD_REQUEST, self.server.explain(error))
        except Exception:
            self._refuse(HTTPStatus.INTERNAL_SERVER_ERROR, "The viewer failed; see its terminal.")
            raise

    def log_message(self, format: str, *args: Any) -> None:
        """Say nothing."""

    def _is_admitted(self, *, needs_secret: bool) -> bool:
        """A browser lets any site send requests to this machine, but says which site asks."""
        if not self.server.is_serving:  # on a connection that was kept open
            self.close_connection = True
            return False
        host, query = self.headers.get("Host", ""), self.path.partition("?")[2]
        own = f"http://{host}"
        if _is_own_name(host, self.server.names) and self.headers.get("Origin", own) == own:
            if not needs_secret:
                return True
            if secrets.compare_digest(query.encode(), self.server.secret.encode()):
                self.server.visited.set()
                return True
        self._refuse(
            HTTPStatus.FORBIDDEN,
            "Open the whole address that bonecast printed. Its token is new each time it starts.",
        )
        return False

    def _check_awaited(self) -> None:
        """A page sends nothing while it waits, so anything to read means that it has hung up."""
        if not self.server.is_serving or select.select([self.connection], [], [], 0)[0]:
            raise ConnectionAbortedError

    def _answer(self, answer: Any) -> None:
        if isinstance(answer, Attachment):
            with TemporaryDirectory(prefix="bonecast-") as folder:
                path = answer.make(Path(folder), self._check_awaited)
                self._check_awaited()
                name = f"attachment; filename*=UTF-8''{quote(path.name, errors='replace')}"
                self._begin(path.stat().st_size, "application/octet-stream", disposition=name)
                with path.open("rb") as file:
                    shutil.copyfileobj(file, self.wfile)
        elif isinstance(answer, Parts):
            parts = [_dumps(answer.facts), *answer.blobs]
            framed = b"".join(len(part).to_bytes(4, "little") + part for part in parts)
            self._send(framed, "application/octet-stream")
        else:
            self._send(_dumps(answer), "application/json")

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self._send(reason.encode(errors="replace"), "text/plain; charset=utf-8", status)

    def _send(self, content: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self._begin(len(content), kind, status)
        self.wfile.write(content)

    def _begin(
        self, length: int, kind: str, status: HTTPStatus = HTTPStatus.OK, disposition: str = ""
    ) -> None:
        self.send_response(status)
        for name, value in {**_HEADERS, "Content-Type": kind, "Content-Length": length}.items():
            self.send_header(name, str(value))
        if disposition:
            self.send_header("Content-Disposition", disposition)
        if status != HTTPStatus.OK or self.command == "GET":
            # A body that was not read would be taken for another request, with any headers.
            self.send_header("Connection", "close")
        self.end_headers()


def _dumps(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def _is_own_name(host: str, names: set[str]) -> bool:
    """A site can point its own name at this machine, and would then count as the page's origin."""
    match = _HOST.fullmatch(host.lower())
    name = match[1] if match else ""
    with suppress(ValueError):
        ipaddress.ip_address(name)
        return True
    return name in names
