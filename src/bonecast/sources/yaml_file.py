"""Small YAML files."""

import warnings
from pathlib import Path
from typing import Any

from bonecast.sources.reader import one_line
from bonecast.system.errors import BonecastError


def read_mapping(path: Path, fix: str) -> dict[str, Any]:
    """The mapping in a YAML file, which may hold plain data only."""
    from ruamel.yaml import YAML, YAMLError

    try:
        with warnings.catch_warnings(action="ignore"):
            content = YAML(typ="safe", pure=True).load(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise BonecastError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = one_line(getattr(error, "problem", error)) + (
            f", line {mark.line + 1}" if mark else ""
        )
        raise BonecastError(f"{path} is not plain YAML ({cause}); {fix}") from None
    if not isinstance(content, dict):
        raise BonecastError(f"{path} does not hold a YAML mapping; {fix}")
    return content
