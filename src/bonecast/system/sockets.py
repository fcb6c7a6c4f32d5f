"""Open a port for a server."""

import errno
import ipaddress
import socket

from bonecast.system.errors import BonecastError


def listen(host: str, port: int, names: tuple[str, str] = ("host", "port")) -> socket.socket:
    """On exactly this address, or on any free port for 0. Errors call the two by their `names`."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        if host:  # an empty one would mean every address
            return socket.create_server((host, port), family=family)
    except OverflowError:
        raise BonecastError(f"`{names[1]}` is {port}; give a port from 0 to 65535") from None
    except OSError as error:
        if error.errno in (errno.EADDRINUSE, errno.EACCES):
            state = "in use" if error.errno == errno.EADDRINUSE else "reserved"
            raise BonecastError(
                f"port {port} is {state}; give another `{names[1]}`, or `{names[1]}=0` for any "
                "free one"
            ) from None
    raise BonecastError(
        f"cannot listen on {host!r}; give `{names[0]}` an address of this machine, such as "
        "127.0.0.1"
    )


def local_url(listener: socket.socket) -> str:
    """Where a browser on this machine finds the server."""
    bound, port = listener.getsockname()[:2]
    if ipaddress.ip_address(bound).is_unspecified:
        bound = "::1" if ":" in bound else "127.0.0.1"
    return f"http://[{bound}]:{port}" if ":" in bound else f"http://{bound}:{port}"


def is_loopback(listener: socket.socket) -> bool:
    """Whether only this machine can reach it."""
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback
