"""Small JSON files that people edit by hand."""

import json
from pathlib import Path
from typing import Any

from bonecast.system.errors import BonecastError


def read_object(path: Path, example: str) -> dict[str, Any]:
    """The object in a JSON file, with every number as a float. Errors show `example`."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if key in members:
                raise BonecastError(f"{path} gives {key!r} twice; delete one")
            members[key] = value
        return members

    try:
        text = path.read_text(encoding="utf-8-sig")
        content = json.loads(text, parse_int=float, object_pairs_hook=unique)
    except UnicodeDecodeError:
        raise BonecastError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (json.JSONDecodeError, RecursionError) as error:
        raise BonecastError(
            f"{path} is not valid JSON ({error}); write it like {example}"
        ) from None
    if not isinstance(content, dict):
        raise BonecastError(f"{path} does not hold a JSON object; write it like {example}")
    return content
