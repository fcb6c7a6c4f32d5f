"""`bonecast info`."""

import json
from typing import Any

from bonecast.cli.options import AsJson, Source
from bonecast.cli.source_options import OpenSource, with_source_options
from bonecast.system.errors import BonecastError


@with_source_options
def info(source: Source, as_json: AsJson = False, *, open_source: OpenSource) -> None:
    """Show a source's size, rate, length, intrinsics and depth range."""
    from bonecast.sources.summary import summarise

    with open_source(source) as recording:
        facts = summarise(recording)
    print(json.dumps(facts) if as_json else _as_text(facts))
    if facts["damage"]:
        raise BonecastError(facts["damage"])


def _as_text(facts: dict[str, Any]) -> str:
    camera, depth, seconds = facts["camera"], facts["depth"], facts["seconds"]
    frames = "unknown" if facts["frames"] is None else f"{facts['frames']}"
    lines = {
        "format": facts["format"],
        "size": f"{camera['width']}x{camera['height']}",
        "rate": f"{facts['fps']:g} fps" if facts["fps"] else "stills",
        "frames": f"about {frames}" if facts["frames_estimated"] else frames,
        "length": f"{seconds:.3f} s" if seconds and facts["fps"] else None,
        "intrinsics": ", ".join(f"{key} {camera[key]:.3f}" for key in ("fx", "fy", "cx", "cy")),
        "distortion": " ".join(f"{term:.6g}" for term in camera["distortion"]) or "none",
        "poses": facts["poses"],
        "depth": "no readings",
    }
    if camera["fisheye"]:
        lines["distortion"] += " (fisheye)"
    if depth:
        lines["depth"] = (
            "{nearest:.3f} to {farthest:.3f} m, median {median:.3f} m, "
            "in {coverage:.0%} of the pixels (frames sampled: {frames_sampled})"
        ).format(**depth)
    return "\n".join(f"{name:<12}{text}" for name, text in lines.items() if text)
