"""The HTTP API behind `remit serve`. It needs the `server` extra, which is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from remit.core.errors import UsageError

if TYPE_CHECKING:
    from remit.server.app import create_app
    from remit.server.options import Oidc, Options
    from remit.server.process import serve
    from remit.server.working import work

__all__ = ["Oidc", "Options", "create_app", "serve", "work"]

_HOMES = {"Oidc": "options", "Options": "options", "create_app": "app", "serve": "process", "work": "working"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    except ModuleNotFoundError as error:
        raise UsageError(
            f'The server needs {error.name}. Install it with: pip install ".[server]" (in the checkout).'
        ) from None
