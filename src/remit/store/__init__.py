"""Where journals are kept."""

import os
from pathlib import Path

from remit.core.errors import UsageError
from remit.core.store import Store
from remit.store.sqlite import SqliteStore


def open_store(location: str | os.PathLike[str] | None, *, create: bool = True) -> Store:
    """A path or ":memory:"; else REMIT_STORE; else the user's data folder. Nothing is opened until used."""
    name = os.fspath(location or os.environ.get("REMIT_STORE") or default_path())
    if "://" in name:
        scheme = name.partition("://")[0]
        raise UsageError(f'The store "{scheme}://..." is not supported. Give a file path or ":memory:".')
    return SqliteStore(name if name == ":memory:" else str(Path(name).expanduser().absolute()), create)


def default_path() -> Path:
    from platformdirs import user_data_path

    return user_data_path("remit", appauthor=False) / "remit.db"
