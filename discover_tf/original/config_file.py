"""Reading a file of JSON with comments."""

import json
import re
from pathlib import Path
from typing import Any

import json5

from ..errors import DiscoverError

MAX_BYTES, MAX_DEPTH = 65_536, 12

# Strings and comments are matched whole, so that a bracket or a # inside one is passed over.
_PIECES = re.compile(
    r"""(["'])(?:\\.|(?!\1)[^\\])*+\1?|(?://|\#)[^\r\n]*|/\*.*?(?:\*/|\Z)|[\[\]{}]""", re.DOTALL
)


def read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise DiscoverError(f"{error.strerror}; check the path") from None
    if len(raw) > MAX_BYTES:
        raise DiscoverError(f"a config has at most {MAX_BYTES:,} bytes; check the path")
    text = _as_json5(raw.decode(json.detect_encoding(raw), errors="replace"))
    try:
        return json5.loads(text)
    except (ValueError, RecursionError) as error:
        cause = " ".join(str(error).replace("<string>:", "line ").split())
        raise DiscoverError(f"it is not JSON with comments ({cause})") from None


def _as_json5(text: str) -> str:
    """`text` with the original's # comments as // comments. Deep nesting is refused."""
    depth = 0

    def visit(match: re.Match[str]) -> str:
        nonlocal depth
        piece = match[0]
        depth += (piece in "[{") - (piece in "]}")
        if depth > MAX_DEPTH:
            raise DiscoverError(f"a config has at most {MAX_DEPTH} levels of brackets")
        return "//" if piece.startswith("#") else piece

    return _PIECES.sub(visit, text)
