"""The one exception that stands for bad input."""

from collections.abc import Iterable
from difflib import get_close_matches


class BonecastError(ValueError):
    """Input that Bonecast cannot use. The message is one line: the cause, then the fix.

    It names a Python argument in backticks, as `depth_scale` or `rotate=90`, and the command line
    shows that as its flag.
    """


def suggestion(wrong: str, known: Iterable[str], *, otherwise: str = "") -> str:
    """The fix for a misspelt name. If none is close, by default they are all listed."""
    names = list(known)
    close = get_close_matches(wrong.lower(), names, n=1)
    return f"did you mean {close[0]}?" if close else otherwise or f"give one of {', '.join(names)}"
