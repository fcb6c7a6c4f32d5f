"""OpenNI's depth codecs: none, `16zP`, and `16zT`, which adds a table of the depths used."""

import numpy as np

from bonecast.jit import kernel


def decode_depth(codec: bytes, data: bytes, pixels: int) -> np.ndarray:
    """A frame's values, flat. Raises ValueError unless there are exactly `pixels` of them."""
    if codec == b"NONE":
        if len(data) != 2 * pixels:
            raise ValueError("a frame has the wrong size")
        return np.frombuffer(data, "<u2")
    if codec not in (b"16zP", b"16zT"):
        raise ValueError(f"the codec {codec!r} is unknown")
    entries = int.from_bytes(data[:2], "little")
    start = 2 + 2 * entries if codec == b"16zT" else 0
    values = np.empty(pixels, np.uint16)
    if _expand_differences(np.frombuffer(data, np.uint8)[start:], values) != pixels:
        raise ValueError("a frame does not unpack to its size")
    if codec == b"16zP":
        return values
    if values.max() >= entries:
        raise ValueError("a frame points outside its table")
    return np.frombuffer(data, "<u2", entries, 2).take(values)


@kernel
def _expand_differences(data: np.ndarray, values: np.ndarray) -> int:
    """Returns how many values the data holds, or -1 if they overflow or end in mid-code."""
    if len(data) < 2:
        return -1
    value = np.int64(data[0]) | np.int64(data[1]) << 8
    values[0] = value
    at, done = 2, 1
    while at < len(data):
        byte = np.int64(data[at])
        at += 1
        high, low = byte >> 4, byte & 15
        if high >= 14 and byte != 0xFF:  # a run of pairs
            run = 2 * int(byte - 0xE0)
            if done + run > len(values):
                return -1
            values[done : done + run] = value
            done += run
            continue
        if done + (byte != 0xFF) + (low != 13) > len(values):
            return -1
        if byte != 0xFF:
            value += 6 - high
            values[done] = value
            done += 1
        if low == 13:  # padding
            continue
        if low != 15:
            value += 6 - low
        elif at < len(data) and data[at] >= 0x80:
            value += 192 - np.int64(data[at])
            at += 1
        elif at + 1 < len(data):
            value = np.int64(data[at]) << 8 | np.int64(data[at + 1])
            at += 2
        else:
            return -1
        values[done] = value
        done += 1
    return done
