"""Which pages may connect. A browser lets any site open a WebSocket, but says which site asks."""

import ipaddress
import re
from collections.abc import Iterable

from bonecast.system.errors import BonecastError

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
