"""Zones as the `[zones.NAME]` tables of a TOML file."""

import json
import os
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path

from bonecast.events.zones import Zone
from bonecast.system.errors import BonecastError, suggestion
from bonecast.system.files import draft_of, read_toml

_DEFAULTS = {field.name: field.default for field in fields(Zone) if field.kw_only}


def read_zones(path: str | os.PathLike[str]) -> list[Zone]:
    """The zones of a TOML file, which may hold other settings too."""
    tables = read_toml(Path(path)).get("zones")
    if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise BonecastError(f"{path} holds no zones; give each as a table, like [zones.stage]")
    try:
        for name, table in tables.items():
            for key in table.keys() - _DEFAULTS:
                raise BonecastError(f"zone {name!r} has no {key}; {suggestion(key, _DEFAULTS)}")
        return [Zone(name, **table) for name, table in tables.items()]
    except BonecastError as error:
        raise BonecastError(f"{path}: {error}") from None


def zones_as_toml(zones: Iterable[Zone]) -> str:
    """The text of a file for `read_zones`, `--zones` or `--config`. Defaults are left out."""
    lines = ["[zones]"]
    for zone in zones:
        lines += ["", f"[zones.{json.dumps(zone.name, ensure_ascii=False)}]"]
        for key, default in _DEFAULTS.items():
            if (value := getattr(zone, key)) != default:
                lines.append(f"{key} = {list(value) if isinstance(value, tuple) else value!r}")
    return "\n".join(lines) + "\n"


def write_zones(path: str | os.PathLike[str], zones: Iterable[Zone]) -> None:
    """Make or replace a file of zones. One that holds other settings too is refused."""
    if (path := Path(path)).exists() and read_toml(path).keys() - {"zones"}:
        raise BonecastError(f"{path} holds other settings, which would be lost; give another file")
    with draft_of(path) as draft:
        draft.write_text(zones_as_toml(zones), encoding="utf-8")
