"""The tools that come with remit, apart from those that a workspace gives."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["MCPServer", "calculate", "mcp_servers"]

if TYPE_CHECKING:
    from remit.tools.calculator import calculate
    from remit.tools.mcp import MCPServer, mcp_servers
else:
    _HOMES = {"MCPServer": "mcp", "calculate": "calculator", "mcp_servers": "mcp"}

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"remit.tools.{_HOMES[name]}"), name)
