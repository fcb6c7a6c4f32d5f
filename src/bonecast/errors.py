"""The one exception that stands for bad input."""


class BonecastError(ValueError):
    """Input that Bonecast cannot use. The message is one line: the cause, then the fix."""
