"""The command line that the adapters share: CORPUS OUTPUT --name=value..."""

import json
import sys
from typing import Any


def typed(text: str) -> Any:
    """A number, true or false as such, and anything else as text."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def read() -> tuple[str, str, dict[str, Any]]:
    flags = sys.argv[3:]
    if len(sys.argv) < 3 or not all(flag.startswith("--") and "=" in flag for flag in flags):
        raise SystemExit(f"usage: {sys.argv[0]} CORPUS OUTPUT [--name=value]...")
    pairs = (flag.removeprefix("--").split("=", 1) for flag in flags)
    return sys.argv[1], sys.argv[2], {name: typed(text) for name, text in pairs}
