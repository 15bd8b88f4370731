"""Paths as people write them."""

from pathlib import Path
from typing import Any


def expand_home(path: Any) -> Path:
    """As a shell does it: `~name` stays as it is if there is no such user, where pathlib would raise."""
    try:
        return Path(path).expanduser()
    except (RuntimeError, ValueError):
        return Path(path)
