"""Small files that people edit by hand: text, JSON and YAML."""

import json
import re
import warnings
from collections.abc import Container
from pathlib import Path
from typing import Any

from bonecast.sources.reader import one_line
from bonecast.system.errors import BonecastError
from bonecast.system.files import text_errors


def read_text(path: Path, most: int = -1) -> str:
    """Up to `most` characters."""
    with text_errors(path), path.open(encoding="utf-8-sig") as file:
        return file.read(most)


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
        content = json.loads(read_text(path), parse_int=float, object_pairs_hook=unique)
    except (json.JSONDecodeError, RecursionError) as error:
        raise BonecastError(
            f"{path} is not valid JSON ({error}); write it like {example}"
        ) from None
    if not isinstance(content, dict):
        raise BonecastError(f"{path} does not hold a JSON object; write it like {example}")
    return content


def read_mapping(path: Path, fix: str) -> dict[str, Any]:
    """The mapping in a YAML file, which may hold plain data only."""
    from ruamel.yaml import YAML, YAMLError

    text = read_text(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            content = YAML(typ="safe", pure=True).load(text)
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = one_line(getattr(error, "problem", error)) + (
            f", line {mark.line + 1}" if mark else ""
        )
        raise BonecastError(f"{path} is not plain YAML ({cause}); {fix}") from None
    if not isinstance(content, dict):
        raise BonecastError(f"{path} does not hold a YAML mapping; {fix}")
    return content


def split_numbers(text: str, counts: Container[int]) -> list[str]:
    """Words, less comments. Commas are decimal marks if that gives one of the `counts`."""
    words = re.findall(r"[^\s;\[\]()\"]+", re.sub(r"#.*|,(?=\s|\[)", " ", text))
    if len(words) in counts:
        return [word.replace(",", ".") for word in words]
    return " ".join(words).replace(",", " ").split()
