"""OSC over UDP, sent without ever waiting for the receiver."""

import logging
import math
import socket
from collections.abc import Iterable, Iterator
from dataclasses import replace
from os.path import expanduser
from pathlib import Path
from typing import Any

import numpy as np
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import OscMessageBuilder

from bonecast.events.log import Ongoing
from bonecast.export.osc.avatars import Vmc, VrChat
from bonecast.export.osc.joints import Dialect, Message, NamedJoints, OsCeleton
from bonecast.export.osc.tuio import Tuio
from bonecast.export.osc.vrm import AvatarRig
from bonecast.export.writer import Writer
from bonecast.scene.body import Body
from bonecast.scene.scene import Scene, Space
from bonecast.system.errors import BonecastError

DIALECTS = ("joints", "osceleton", "vmc", "vrchat", "vrchat-8", "tuio", "tuio-hands")
_MOST_BYTES = 1400  # a larger datagram is split on the way, and lost more often


class OscSender(Writer):
    """Sends each frame to one receiver.

    Args:
        address: `HOST:PORT`.
        dialect: joints, osceleton, vmc, vrchat, vrchat-8, tuio or tuio-hands. `vmc:FILE` fits a
            VRM avatar, and `tuio:LEFT,RIGHT,NEAR,FAR` covers that part of the floor.
        space: For `joints` alone, whose axes are otherwise the camera's turned to have y up.
        ahead: Send the positions predicted so many seconds on, instead of the present ones.
        with_orientations: For `joints` alone: send bone rotations too.

    Raises:
        BonecastError: The address or the dialect is unknown, or the VRM file cannot be read.
    """

    is_live = True

    def __init__(
        self,
        address: str,
        dialect: str = "joints",
        *,
        space: Space | None = None,
        ahead: float | None = None,
        with_orientations: bool = False,
    ) -> None:
        self._dialect = _dialect(dialect, space, with_orientations)
        super().__init__(self._dialect.space, ahead)
        self._name, self.holds_events = address, self._dialect.has_events
        family, self._target = _resolve(address)
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._last: Scene | None = None
        self._ongoing, self._has_failed = Ongoing(), False

    def _add(self, scene: Scene) -> None:
        if self.ahead is not None:
            scene = scene.replace(bodies=[_predicted(body, self.ahead) for body in scene.bodies])
        self._last = scene
        if self.holds_events:
            self._ongoing.add(scene.events)
        most = math.inf if self._dialect.is_one_bundle else _MOST_BYTES
        for datagram in _bundles(self._dialect.messages(scene), most):
            try:
                self._socket.sendto(datagram, self._target)
            except (BlockingIOError, ConnectionError):
                pass  # the next frame supersedes this one
            except OSError as error:
                if not self._has_failed:
                    self._has_failed = True
                    logging.getLogger("bonecast").warning(
                        f"Cannot send to {self._name} ({error.strerror}). Tracking goes on."
                    )

    def _finish(self) -> None:
        with self._socket:
            endings = self._ongoing.endings()
            if self._last and (self._last.bodies or endings):  # so that nobody stays behind, frozen
                self._add(self._last.replace(bodies=[], events=endings))


def _predicted(body: Body, ahead: float) -> Body:
    """The body so many seconds on, or as it is if it comes from a file without that prediction."""
    positions = body.predict(ahead)
    if np.isnan(positions).all():
        return body
    return replace(body, positions=positions, fitted_orientations=None, fitted_contacts=None)


def _dialect(name: str, space: Space | None, with_orientations: bool) -> Dialect:
    if name.lower().startswith("vmc:"):
        # No shell expands a ~ in the middle of a word, and Path's own method can raise.
        return Vmc(AvatarRig.read(Path(expanduser(name.partition(":")[2]))))  # noqa: PTH111
    if (parts := name.lower().partition(":"))[0] in ("tuio", "tuio-hands"):
        return Tuio(parts[2], hands=parts[0] == "tuio-hands")
    match name.lower():
        case "joints":
            return NamedJoints(space, with_orientations)
        case "osceleton":
            return OsCeleton()
        case "vmc":
            return Vmc(AvatarRig.standard())
        case "vrchat":
            return VrChat(trackers=3)
        case "vrchat-8":
            return VrChat(trackers=8)
    raise BonecastError(f"no OSC format is called {name!r}; give one of {', '.join(DIALECTS)}")


def _resolve(address: str) -> tuple[socket.AddressFamily, Any]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or len(port) > 5 or not 0 < int(port) < 65536:
        raise BonecastError(f"the OSC address is {address!r}; give HOST:PORT, like 127.0.0.1:9000")
    try:
        found = socket.getaddrinfo(host.strip("[]"), int(port), type=socket.SOCK_DGRAM)
    except (OSError, UnicodeError):
        raise BonecastError(f"no host is called {host!r}; give its name or IP address") from None
    # Most receivers listen on IPv4 alone, also where `localhost` has both kinds of address.
    family, *_, target = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return family, target


def _bundles(messages: Iterable[Message], most_bytes: float) -> Iterator[bytes]:
    """The messages in as few datagrams as fit, less those with a missing number."""
    bundle, size = OscBundleBuilder(IMMEDIATELY), 0
    for address, *values in messages:
        if any(isinstance(value, float) and not math.isfinite(value) for value in values):
            continue
        builder = OscMessageBuilder(address)
        for value in values:
            builder.add_arg(value)
        message: Any = builder.build()
        if size + message.size > most_bytes:
            yield bundle.build().dgram
            bundle, size = OscBundleBuilder(IMMEDIATELY), 0
        bundle.add_content(message)
        size += message.size + 4
    if size:
        yield bundle.build().dgram
